# Each threshold is explained where it is set. docs/alerts.md says what to do, and alerts.test.yml holds the cases.
#
# The links stand in the first two rules, with the addresses of the Compose stack: put in those of your own Jaeger or
# Grafana. Prometheus serves the runbook itself, with --web.user-assets naming the folder runbook/.
#
# No rule uses rate() or absent(): catching up on old files would look like a burst, and a sleeping laptop like an outage.
# A counter with no earlier sample starts from zero only if its first event is recent, and not older than its store.
groups:
  - name: claude-agent-runaways
    rules:
      # Most rounds cost cents. The agents above a runaway fire too, up to the main conversation.
      - alert: ClaudeAgentSpend
        expr: |
          (claude_agent_instance_round_tree_cost_usd > 10 and on (store_id, agent_id) claude_agent_instance_running == 1)
          * on (store_id, agent_id) group_left (agent_type, task, session_id, project_name)
            topk by (store_id, agent_id) (1, claude_agent_instance_info)
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.agent_type }} {{ $labels.agent_id }} ({{ $labels.task }}) has spent ${{ printf "%.2f" $value }} in one round and is still running'
          runbook_url: '{{ $externalURL }}/user/#claudeagentspend'
          # A pushed series lingers for five minutes, so the newest snapshot is the one with the latest sample.
          trace_url: &agent-trace >-
            {{ range printf "topk(1, timestamp(claude_agent_instance_trace_info{store_id=%q, agent_id=%q}))" $labels.store_id $labels.agent_id | query -}}
            http://127.0.0.1:16686/trace/{{ .Labels.trace_id | urlquery }}{{ end }}
          grafana_trace_url: &agent-trace-in-grafana >-
            {{ range printf "topk(1, timestamp(claude_agent_instance_trace_info{store_id=%q, agent_id=%q}))" $labels.store_id $labels.agent_id | query -}}
            http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22trace%22:%7B%22datasource%22:%22traces%22,%22queries%22:%5B%7B%22refId%22:%22A%22,%22query%22:%22{{ .Labels.trace_id | urlquery }}%22%7D%5D%7D%7D{{ end }}
          # A teammate's id holds a name that a model chose, and this line gets pasted into a shell.
          stop: &stop-agent >-
            {{ with $labels.coding_agent }}# Stop it in {{ . }} itself, which takes no orders{{ else -}}
            claude-agent-exporter stop {{ if eq $labels.agent_type "(main)" }}--session --halt {{ end -}}
            '{{ $labels.agent_id | reReplaceAll "^main:|'" "" }}'{{ end }}

      # $10 in five minutes is $120 an hour. This catches many agents that each stay under the limit above.
      - alert: ClaudeAgentSessionBurn
        expr: claude_agent_session_recent_cost_usd > 10
        labels:
          severity: critical
        annotations:
          summary: 'Session {{ $labels.session_id }} in {{ $labels.project_name }} spent ${{ printf "%.2f" $value }} in five minutes'
          runbook_url: '{{ $externalURL }}/user/#claudeagentsessionburn'
          trace_url: &session-trace >-
            {{ range printf "topk(1, timestamp(claude_agent_instance_trace_info{store_id=%q, agent_id=%q}))" $labels.store_id (print "main:" $labels.session_id) | query -}}
            http://127.0.0.1:16686/trace/{{ .Labels.trace_id | urlquery }}{{ end }}
          grafana_trace_url: &session-trace-in-grafana >-
            {{ range printf "topk(1, timestamp(claude_agent_instance_trace_info{store_id=%q, agent_id=%q}))" $labels.store_id (print "main:" $labels.session_id) | query -}}
            http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22trace%22:%7B%22datasource%22:%22traces%22,%22queries%22:%5B%7B%22refId%22:%22A%22,%22query%22:%22{{ .Labels.trace_id | urlquery }}%22%7D%5D%7D%7D{{ end }}
          stop: &stop-session >-
            {{ with $labels.coding_agent }}# Stop it in {{ . }} itself, which takes no orders{{ else -}}
            claude-agent-exporter stop --session '{{ $labels.session_id | reReplaceAll "'" "" }}'{{ end }}

      # Claude Code runs at most 20 agents at once by default, so one full fan-out stays quiet.
      # The gauge covers one minute: the longer window keeps a burst firing until it has been sent on.
      - alert: ClaudeAgentSpawnBurst
        expr: max_over_time(claude_agent_session_recent_spawns[5m]) > 30
        labels:
          severity: critical
        annotations:
          summary: 'Session {{ $labels.session_id }} in {{ $labels.project_name }} spawned {{ $value }} agents in one minute'
          runbook_url: '{{ $externalURL }}/user/#claudeagentspawnburst'
          trace_url: *session-trace
          grafana_trace_url: *session-trace-in-grafana
          stop: *stop-session

      # Claude Code stops at a depth of 3 by default, so anything deeper has got past that limit.
      - alert: ClaudeAgentDepth
        expr: claude_agent_session_depth > 3 and claude_agent_session_running_agents > 0
        labels:
          severity: warning
        annotations:
          summary: 'Session {{ $labels.session_id }} in {{ $labels.project_name }} has agents nested {{ $value }} deep'
          runbook_url: '{{ $externalURL }}/user/#claudeagentdepth'
          trace_url: *session-trace
          grafana_trace_url: *session-trace-in-grafana
          stop: *stop-session

      # Woken twice a minute for five minutes, and it keeps writing to one agent. A lead that only hears from
      # many workers stays quiet; a ring of three or more fires. `^ 0` takes the label and leaves the value.
      - alert: ClaudeAgentPingPong
        expr: |
          (claude_agent_instance_recent_wakes >= 10)
          * on (store_id, agent_id) group_left (to)
            topk by (store_id, agent_id) (1, label_join(claude_agent_instance_messages >= 5, "agent_id", "", "from")) ^ 0
          * on (store_id, agent_id) group_left (agent_type, task, session_id, project_name)
            topk by (store_id, agent_id) (1, claude_agent_instance_info)
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.agent_type }} {{ $labels.agent_id }} ({{ $labels.task }}) was woken {{ $value }} times in five minutes and keeps writing to {{ $labels.to }}'
          runbook_url: '{{ $externalURL }}/user/#claudeagentpingpong'
          trace_url: *agent-trace
          grafana_trace_url: *agent-trace-in-grafana
          stop: *stop-agent

      # A retry, or a short wait for a build, repeats a call a few times. Ten in a row is a loop.
      - alert: ClaudeAgentRepeatedToolCall
        expr: |
          (claude_agent_instance_repeated_tool_calls >= 10 and on (store_id, agent_id) claude_agent_instance_running == 1)
          * on (store_id, agent_id) group_left (agent_type, task, session_id, project_name)
            topk by (store_id, agent_id) (1, claude_agent_instance_info)
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.agent_type }} {{ $labels.agent_id }} ({{ $labels.task }}) made the same tool call {{ $value }} times in a row'
          runbook_url: '{{ $externalURL }}/user/#claudeagentrepeatedtoolcall'
          trace_url: *agent-trace
          grafana_trace_url: *agent-trace-in-grafana
          stop: *stop-agent

      # An hour of the machine being awake. The main conversation is left out: it may be waiting for its user.
      - alert: ClaudeAgentEndlessRound
        expr: |
          (claude_agent_instance_round_age_seconds > 3600)
          * on (store_id, agent_id) group_left (agent_type, task, session_id, project_name)
            topk by (store_id, agent_id) (1, claude_agent_instance_info{agent_type!="(main)"})
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.agent_type }} {{ $labels.agent_id }} ({{ $labels.task }}) has been in one round for {{ humanizeDuration $value }}'
          runbook_url: '{{ $externalURL }}/user/#claudeagentendlessround'
          trace_url: *agent-trace
          grafana_trace_url: *agent-trace-in-grafana
          stop: *stop-agent

      # Any loss, for 15 minutes. The gauge names the sender but covers its whole life, so when it comes back it can
      # bring an old loss. The counter says whether one is new, in the way that docs/dashboards.md explains.
      - alert: ClaudeAgentLostMessages
        expr: |
          (
            claude_agent_instance_lost_messages
            - (
              last_over_time(claude_agent_instance_lost_messages[1d] offset 15m)
              or claude_agent_instance_history_lost_messages
              or 0 * claude_agent_instance_lost_messages
            )
            > 0
          )
          * on (store_id, agent_id) group_left (agent_type, task, session_id, project_name)
            topk by (store_id, agent_id) (1, claude_agent_instance_info)
          and on (store_id, project_name)
          claude_agent_messages_total{outcome="lost", late_history=""} > (
            last_over_time(claude_agent_messages_total{outcome="lost"}[1h] offset 15m)
            or 0 * (
              claude_agent_messages_first_timestamp_seconds{outcome="lost"} >= time() - 15 * 60
              unless claude_agent_messages_first_timestamp_seconds{outcome="lost"}
                < on (store_id) group_left () min by (store_id) (min_over_time(claude_agent_exporter_counting_since_timestamp_seconds[15m]))
            )
            or min_over_time(claude_agent_messages_total{outcome="lost"}[15m])
          )
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.agent_type }} {{ $labels.agent_id }} ({{ $labels.task }}) sent {{ $value }} message(s) that reached nobody'
          runbook_url: '{{ $externalURL }}/user/#claudeagentlostmessages'
          trace_url: *agent-trace
          grafana_trace_url: *agent-trace-in-grafana
          stop: *stop-agent

  - name: claude-agent-cache
    rules:
      # A break or a change of model makes one miss. Five in an hour are a habit or a fault, such as a loop that waits
      # longer than the cache lives. Below a dollar they are not worth anybody's time.
      - alert: ClaudeAgentCacheMisses
        expr: claude_agent_session_recent_cache_miss_cost_usd >= 1 and claude_agent_session_recent_cache_misses >= 5
        labels:
          severity: warning
        annotations:
          summary: 'Session {{ $labels.session_id }} in {{ $labels.project_name }} keeps missing its prompt cache, which cost ${{ printf "%.2f" $value }} in the last hour'
          runbook_url: '{{ $externalURL }}/user/#claudeagentcachemisses'
          trace_url: *session-trace
          grafana_trace_url: *session-trace-in-grafana

  - name: claude-agent-limits
    rules:
      # The share that will be used at the reset. The pace is that of the last hour, or day for the weekly limit. In a
      # younger window, or without a sample that old, it is the pace since the window began.
      # Below a quarter used, one busy spell would fire it.
      - alert: ClaudeAgentLimitRunsOut
        expr: |
          (
            (claude_agent_limit_used_ratio{window="five_hour"} >= 0.25) + (claude_agent_limit_reset_timestamp_seconds - time()) * (
              (claude_agent_limit_used_ratio - claude_agent_limit_used_ratio offset 1h) / 3600
              and (claude_agent_limit_reset_timestamp_seconds - time()) < 5 * 3600 - 3600
              or claude_agent_limit_used_ratio / (5 * 3600 - (claude_agent_limit_reset_timestamp_seconds - time()))
            )
            or
            (claude_agent_limit_used_ratio{window="seven_day"} >= 0.25) + (claude_agent_limit_reset_timestamp_seconds - time()) * (
              (claude_agent_limit_used_ratio - claude_agent_limit_used_ratio offset 1d) / 86400
              and (claude_agent_limit_reset_timestamp_seconds - time()) < 7 * 86400 - 86400
              or claude_agent_limit_used_ratio / (7 * 86400 - (claude_agent_limit_reset_timestamp_seconds - time()))
            )
          ) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'At this pace, {{ or $labels.user $labels.store_id }} needs {{ humanizePercentage $value }} of the {{ with $labels.coding_agent }}{{ . }} {{ end }}{{ $labels.window }} limit before it resets'
          runbook_url: '{{ $externalURL }}/user/#claudeagentlimitrunsout'

  - name: claude-agent-spend
    # These read hours of samples, and are in no hurry.
    interval: 2m
    rules:
      # Set your own. It covers the last 24 hours and all of a user's machines. An exporter without --user goes by its id.
      # The short look back keeps a week spent out of reach from counting as one day.
      - alert: ClaudeAgentDailyBudget
        expr: |
          sum by (user) (
            label_replace(label_join(
              max by (user, store_id, coding_agent, project_name, agent_type, origin, model) (
                last_over_time(claude_agent_cost_usd_total{late_history=""}[1d]) - (
                  last_over_time(claude_agent_cost_usd_total[1h] offset 1d)
                  or 0 * (
                    last_over_time(claude_agent_cost_first_timestamp_seconds[1d]) >= time() - 86400
                    unless last_over_time(claude_agent_cost_first_timestamp_seconds[1d])
                      < on (store_id) group_left () min by (store_id) (min_over_time(claude_agent_exporter_counting_since_timestamp_seconds[1d]))
                  )
                  or min_over_time(claude_agent_cost_usd_total[1d])
                )
              ),
            "both", ";", "user", "store_id"), "user", "$1", "both", ";([^;]*)")
          ) > 200
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.user }} spent ${{ printf "%.2f" $value }} in the last 24 hours'
          runbook_url: '{{ $externalURL }}/user/#claudeagentdailybudget'

      # Any in the last hour: while a model has no price, none of the limits in dollars sees it.
      - alert: ClaudeAgentUnpricedTokens
        expr: |
          last_over_time(claude_agent_unpriced_tokens_total{late_history=""}[1h]) - (
            last_over_time(claude_agent_unpriced_tokens_total[1h] offset 1h)
            or 0 * (
              last_over_time(claude_agent_unpriced_tokens_first_timestamp_seconds[1h]) >= time() - 3600
              unless last_over_time(claude_agent_unpriced_tokens_first_timestamp_seconds[1h])
                < on (store_id) group_left () min by (store_id) (min_over_time(claude_agent_exporter_counting_since_timestamp_seconds[1h]))
            )
            or min_over_time(claude_agent_unpriced_tokens_total[1h])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: 'Exporter {{ $labels.store_id }}{{ with $labels.user }} of {{ . }}{{ end }} has no price for {{ $labels.model }}, which used {{ humanize $value }} tokens in the last hour'
          runbook_url: '{{ $externalURL }}/user/#claudeagentunpricedtokens'

  - name: claude-agent-exporter
    rules:
      # Spans wait, and none has left for 15 minutes. A long backlog that is moving stays quiet, and so does a laptop
      # that has gone to sleep, whose last push Prometheus goes on showing for five minutes.
      - alert: ClaudeAgentSpansStuck
        expr: |
          claude_agent_exporter_spans_waiting > 0
          and claude_agent_exporter_spans_waiting offset 5m > 0
          and changes(claude_agent_exporter_spans_sent_total[5m]) == 0
          and time() - timestamp(claude_agent_exporter_spans_waiting) < 120
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Exporter {{ $labels.store_id }}{{ with $labels.user }} of {{ . }}{{ end }} cannot send its {{ $value }} waiting spans'
          runbook_url: '{{ $externalURL }}/user/#claudeagentspansstuck'

      # Any in the last 15 minutes: the back end has said that it will not take them.
      - alert: ClaudeAgentSpansRefused
        expr: claude_agent_exporter_spans_refused_total - min_over_time(claude_agent_exporter_spans_refused_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: 'The back end refused {{ $value }} spans from exporter {{ $labels.store_id }}{{ with $labels.user }} of {{ . }}{{ end }}'
          runbook_url: '{{ $externalURL }}/user/#claudeagentspansrefused'

      # Long enough for a passing fault to clear. Until it does, the other alerts see nothing new from this exporter.
      - alert: ClaudeAgentStoreFailing
        expr: claude_agent_exporter_store_writable == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: 'Exporter {{ $labels.store_id }}{{ with $labels.user }} of {{ . }}{{ end }} cannot write to its store'
          runbook_url: '{{ $externalURL }}/user/#claudeagentstorefailing'
