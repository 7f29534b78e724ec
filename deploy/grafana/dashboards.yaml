apiVersion: 1

providers:
  - name: claude-agents
    folder: Claude agents
    type: file
    # Lets you save a dashboard with your own budget. A changed file replaces what you saved.
    allowUiUpdates: true
    options:
      path: /dashboards
