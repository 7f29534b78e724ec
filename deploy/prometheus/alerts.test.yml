# promtool test rules alerts.test.yml
# For each rule, a case that fires and one that stays quiet. Samples are a minute apart; `_` is a missed one.
rule_files: [alerts.yml]

tests:
  - name: a running agent past $10 fires, once even while its task changes
    interval: 1m
    input_series:
      - &explorer
        series: claude_agent_instance_info{store_id="s", agent_id="a1", agent_type="Explore", task="Map the shop", session_id="x", project_name="shop"}
        values: 1x120
      - series: claude_agent_instance_info{store_id="s", agent_id="a1", agent_type="Explore", task="Map the shop", session_id="x", project_name="shop", phase="Scan"}
        values: 1x120
      - &running
        series: claude_agent_instance_running{store_id="s", agent_id="a1"}
        values: 1x120
      - series: claude_agent_instance_round_tree_cost_usd{store_id="s", agent_id="a1"}
        values: 10 12.5
    alert_rule_test:
      - { alertname: ClaudeAgentSpend, eval_time: 0m }
      - alertname: ClaudeAgentSpend
        eval_time: 1m
        exp_alerts:
          - exp_labels: &about-explorer
              { severity: warning, store_id: s, agent_id: a1, agent_type: Explore, task: Map the shop, session_id: x, project_name: shop }
            exp_annotations:
              summary: Explore a1 (Map the shop) has spent $12.50 in one round and is still running
              runbook_url: /user/#claudeagentspend
              <<: &untraced-explorer { stop: claude-agent-exporter stop 'a1', trace_url: '', grafana_trace_url: '' }

  - name: an alert on Codex suggests no command that cannot work
    interval: 1m
    input_series:
      - series: claude_agent_session_recent_cost_usd{store_id="s", session_id="x", project_name="shop", coding_agent="codex"}
        values: 81
    alert_rule_test:
      - alertname: ClaudeAgentSessionBurn
        eval_time: 0m
        exp_alerts:
          - exp_labels: { severity: critical, store_id: s, session_id: x, project_name: shop, coding_agent: codex }
            exp_annotations:
              summary: Session x in shop spent $81.00 in five minutes
              runbook_url: /user/#claudeagentsessionburn
              stop: '# Stop it in codex itself, which takes no orders'
              trace_url: ''
              grafana_trace_url: ''

  - name: an agent that has ended stays quiet, whatever it did
    interval: 1m
    input_series:
      - *explorer
      - series: claude_agent_instance_running{store_id="s", agent_id="a1"}
        values: 0x5
      - series: claude_agent_instance_round_tree_cost_usd{store_id="s", agent_id="a1"}
        values: 50x5
      - series: claude_agent_instance_repeated_tool_calls{store_id="s", agent_id="a1"}
        values: 50x5
    alert_rule_test:
      - { alertname: ClaudeAgentSpend, eval_time: 5m }
      - { alertname: ClaudeAgentRepeatedToolCall, eval_time: 5m }

  - name: a session fires past $10 in five minutes
    interval: 1m
    input_series:
      - series: claude_agent_session_recent_cost_usd{store_id="s", session_id="x", project_name="shop"}
        values: 10 81
    alert_rule_test:
      - { alertname: ClaudeAgentSessionBurn, eval_time: 0m }
      - alertname: ClaudeAgentSessionBurn
        eval_time: 1m
        exp_alerts:
          - exp_labels: &about-session { severity: critical, store_id: s, session_id: x, project_name: shop }
            exp_annotations:
              summary: Session x in shop spent $81.00 in five minutes
              runbook_url: /user/#claudeagentsessionburn
              <<: &untraced-session { stop: claude-agent-exporter stop --session 'x', trace_url: '', grafana_trace_url: '' }

  - name: an alert links to the newest trace and to the runbook, and the main conversation is stopped by a halt
    interval: 1m
    external_url: http://prometheus.test
    input_series:
      - series: claude_agent_instance_info{store_id="s", agent_id="main:x", agent_type="(main)", task="(none)", session_id="x", project_name="shop"}
        values: 1 1
      - series: claude_agent_instance_running{store_id="s", agent_id="main:x"}
        values: 1 1
      - series: claude_agent_instance_round_tree_cost_usd{store_id="s", agent_id="main:x"}
        values: 11 11
      - series: claude_agent_session_recent_cost_usd{store_id="s", session_id="x", project_name="shop"}
        values: 11 11
      - series: claude_agent_instance_trace_info{store_id="s", agent_id="main:x", trace_id="aa"}
        values: 1 _
      - series: claude_agent_instance_trace_info{store_id="s", agent_id="main:x", trace_id="bb"}
        values: _ 1
      - series: claude_agent_instance_trace_info{store_id="other", agent_id="main:x", trace_id="00"}
        values: 1 1
    alert_rule_test:
      - alertname: ClaudeAgentSpend
        eval_time: 1m
        exp_alerts:
          - exp_labels:
              { severity: warning, store_id: s, agent_id: 'main:x', agent_type: (main), task: (none), session_id: x, project_name: shop }
            exp_annotations:
              summary: (main) main:x ((none)) has spent $11.00 in one round and is still running
              runbook_url: http://prometheus.test/user/#claudeagentspend
              stop: claude-agent-exporter stop --session --halt 'x'
              <<: &links
                trace_url: http://127.0.0.1:16686/trace/bb
                grafana_trace_url: http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22trace%22:%7B%22datasource%22:%22traces%22,%22queries%22:%5B%7B%22refId%22:%22A%22,%22query%22:%22bb%22%7D%5D%7D%7D
      - alertname: ClaudeAgentSessionBurn
        eval_time: 1m
        exp_alerts:
          - exp_labels: *about-session
            exp_annotations:
              summary: Session x in shop spent $11.00 in five minutes
              runbook_url: http://prometheus.test/user/#claudeagentsessionburn
              stop: claude-agent-exporter stop --session 'x'
              <<: *links

  - name: many cheap cache misses and a few dear ones stay quiet, and five that cost a dollar fire
    interval: 1m
    input_series:
      - series: claude_agent_session_recent_cache_misses{store_id="s", session_id="x", project_name="shop"}
        values: 20 4 5
      - series: claude_agent_session_recent_cache_miss_cost_usd{store_id="s", session_id="x", project_name="shop"}
        values: 0.9 8 9.5
    alert_rule_test:
      - { alertname: ClaudeAgentCacheMisses, eval_time: 0m }
      - { alertname: ClaudeAgentCacheMisses, eval_time: 1m }
      - alertname: ClaudeAgentCacheMisses
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, store_id: s, session_id: x, project_name: shop }
            exp_annotations:
              summary: Session x in shop keeps missing its prompt cache, which cost $9.50 in the last hour
              runbook_url: /user/#claudeagentcachemisses
              trace_url: ''
              grafana_trace_url: ''

  - name: one full fan-out stays quiet, and a burst fires for longer than it lasts
    interval: 1m
    input_series:
      - series: claude_agent_session_recent_spawns{store_id="s", session_id="x", project_name="shop"}
        values: 20 188 0x10
    alert_rule_test:
      - { alertname: ClaudeAgentSpawnBurst, eval_time: 0m }
      - alertname: ClaudeAgentSpawnBurst
        eval_time: 4m
        exp_alerts:
          - exp_labels: *about-session
            exp_annotations:
              summary: Session x in shop spawned 188 agents in one minute
              runbook_url: /user/#claudeagentspawnburst
              <<: *untraced-session
      - { alertname: ClaudeAgentSpawnBurst, eval_time: 7m }

  - name: depth fires past 3, while agents run
    interval: 1m
    input_series:
      - series: claude_agent_session_depth{store_id="s", session_id="x", project_name="shop"}
        values: 3 4 4
      - series: claude_agent_session_running_agents{store_id="s", session_id="x", project_name="shop"}
        values: 3 4 0
    alert_rule_test:
      - { alertname: ClaudeAgentDepth, eval_time: 0m }
      - alertname: ClaudeAgentDepth
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, store_id: s, session_id: x, project_name: shop }
            exp_annotations:
              summary: Session x in shop has agents nested 4 deep
              runbook_url: /user/#claudeagentdepth
              <<: *untraced-session
      - { alertname: ClaudeAgentDepth, eval_time: 2m }

  - name: an agent that is woken again and again, and keeps answering, fires
    interval: 1m
    input_series:
      - *explorer
      - &woken
        series: claude_agent_instance_recent_wakes{store_id="s", agent_id="a1"}
        values: 9 12
      - series: claude_agent_instance_messages{store_id="s", session_id="x", from="a1", to="a2"}
        values: 9 11
      - series: claude_agent_instance_messages{store_id="s", session_id="x", from="a1", to="a3"}
        values: 5 5
    alert_rule_test:
      - { alertname: ClaudeAgentPingPong, eval_time: 0m }
      - alertname: ClaudeAgentPingPong
        eval_time: 1m
        exp_alerts:
          - exp_labels:
              { severity: critical, store_id: s, agent_id: a1, agent_type: Explore, task: Map the shop, session_id: x, project_name: shop, to: a2 }
            exp_annotations:
              summary: Explore a1 (Map the shop) was woken 12 times in five minutes and keeps writing to a2
              runbook_url: /user/#claudeagentpingpong
              <<: *untraced-explorer

  - name: a lead that hears from many workers stays quiet
    interval: 1m
    input_series:
      - *explorer
      - *woken
      - series: claude_agent_instance_messages{store_id="s", session_id="x", from="a1", to="a2"}
        values: 1 1
      - series: claude_agent_instance_messages{store_id="s", session_id="x", from="a2", to="a1"}
        values: 6 6
    alert_rule_test:
      - { alertname: ClaudeAgentPingPong, eval_time: 1m }

  - name: the tenth identical tool call fires
    interval: 1m
    input_series:
      - *explorer
      - *running
      - series: claude_agent_instance_repeated_tool_calls{store_id="s", agent_id="a1"}
        values: 9 10
    alert_rule_test:
      - { alertname: ClaudeAgentRepeatedToolCall, eval_time: 0m }
      - alertname: ClaudeAgentRepeatedToolCall
        eval_time: 1m
        exp_alerts:
          - exp_labels: *about-explorer
            exp_annotations:
              summary: Explore a1 (Map the shop) made the same tool call 10 times in a row
              runbook_url: /user/#claudeagentrepeatedtoolcall
              <<: *untraced-explorer

  - name: an agent's round fires after an hour, and the main conversation's turn does not
    interval: 1m
    input_series:
      - *explorer
      - series: claude_agent_instance_round_age_seconds{store_id="s", agent_id="a1"}
        values: 0+60x61
      - series: claude_agent_instance_info{store_id="s", agent_id="main:x", agent_type="(main)"}
        values: 1x61
      - series: claude_agent_instance_round_age_seconds{store_id="s", agent_id="main:x"}
        values: 7200+60x61
    alert_rule_test:
      - { alertname: ClaudeAgentEndlessRound, eval_time: 60m }
      - alertname: ClaudeAgentEndlessRound
        eval_time: 61m
        exp_alerts:
          - exp_labels: *about-explorer
            exp_annotations:
              summary: Explore a1 (Map the shop) has been in one round for 1h 1m 0s
              runbook_url: /user/#claudeagentendlessround
              <<: *untraced-explorer

  - name: a lost message fires for 15 minutes, in a new series and in an old one
    interval: 1m
    input_series:
      - *explorer
      - series: claude_agent_instance_lost_messages{store_id="s", agent_id="a1"}
        values: 0x19 1x39 2x20
      - series: claude_agent_messages_total{store_id="s", project_name="shop", outcome="lost"}
        values: _x20 1x39 2x20
      - series: claude_agent_messages_first_timestamp_seconds{store_id="s", project_name="shop", outcome="lost"}
        values: _x20 1190x60
    alert_rule_test:
      - { alertname: ClaudeAgentLostMessages, eval_time: 19m }
      - alertname: ClaudeAgentLostMessages
        eval_time: 20m
        exp_alerts: &one-lost
          - exp_labels: *about-explorer
            exp_annotations:
              summary: Explore a1 (Map the shop) sent 1 message(s) that reached nobody
              runbook_url: /user/#claudeagentlostmessages
              <<: *untraced-explorer
      - { alertname: ClaudeAgentLostMessages, eval_time: 36m }
      - { alertname: ClaudeAgentLostMessages, eval_time: 60m, exp_alerts: *one-lost }

  - name: a loss from before the store began does not count beside a new one
    interval: 1m
    input_series:
      - *explorer
      - series: claude_agent_instance_lost_messages{store_id="s", agent_id="a1"}
        values: 4x4 5x10
      - series: claude_agent_instance_history_lost_messages{store_id="s", agent_id="a1"}
        values: 4x15
      - series: claude_agent_messages_total{store_id="s", project_name="shop", outcome="lost"}
        values: 4x4 5x10
    alert_rule_test:
      - { alertname: ClaudeAgentLostMessages, eval_time: 6m, exp_alerts: *one-lost }

  - name: a limit fires while the last hour's pace would use it up, and clears once the pace falls
    interval: 1m
    input_series:
      # Half is used in the first hour of five, and then nothing more.
      - series: claude_agent_limit_used_ratio{store_id="s", user="ann", window="five_hour"}
        values: 0.25x30 0.5x120
      - series: claude_agent_limit_reset_timestamp_seconds{store_id="s", user="ann", window="five_hour"}
        values: 18000x150
    alert_rule_test:
      - alertname: ClaudeAgentLimitRunsOut
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning, store_id: s, user: ann, window: five_hour }
            exp_annotations:
              summary: At this pace, ann needs 300% of the five_hour limit before it resets
              runbook_url: /user/#claudeagentlimitrunsout
      - { alertname: ClaudeAgentLimitRunsOut, eval_time: 100m }

  - name: a first reading of the weekly limit fires if it is ahead of the week, and not if it is behind
    interval: 1m
    input_series:
      # At ten minutes, two of the seven days have passed.
      - series: claude_agent_limit_used_ratio{store_id="ahead", window="seven_day"}
        values: 0.5x10
      - series: claude_agent_limit_reset_timestamp_seconds{store_id="ahead", window="seven_day"}
        values: 432600x10
      - series: claude_agent_limit_used_ratio{store_id="behind", window="seven_day"}
        values: 0.27x10
      - series: claude_agent_limit_reset_timestamp_seconds{store_id="behind", window="seven_day"}
        values: 432600x10
    alert_rule_test:
      - alertname: ClaudeAgentLimitRunsOut
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, store_id: ahead, window: seven_day }
            exp_annotations:
              summary: At this pace, ahead needs 175% of the seven_day limit before it resets
              runbook_url: /user/#claudeagentlimitrunsout

  - name: a user's two laptops add up against the daily budget, and one that is scraped and pushed counts once
    interval: 1m
    input_series:
      - series: claude_agent_cost_usd_total{user="dev", store_id="old", job="pushed"}
        values: 900x9 1050x10
      - series: claude_agent_cost_usd_total{user="dev", store_id="old", job="scraped"}
        values: 900x9 1050x10
      - series: claude_agent_cost_usd_total{user="dev", store_id="new"}
        values: _x14 60x6
      - series: claude_agent_cost_first_timestamp_seconds{user="dev", store_id="new"}
        values: _x14 830x6
    alert_rule_test:
      - { alertname: ClaudeAgentDailyBudget, eval_time: 12m }
      - alertname: ClaudeAgentDailyBudget
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, user: dev }
            exp_annotations:
              summary: dev spent $210.00 in the last 24 hours
              runbook_url: /user/#claudeagentdailybudget

  - name: the history that a new store has read fires nothing, and what it adds does
    interval: 1m
    input_series:
      - series: claude_agent_exporter_counting_since_timestamp_seconds{store_id="s"}
        values: _x10 600x30
      - series: claude_agent_cost_usd_total{store_id="s"}
        values: _x10 500x9 710x20
      - series: claude_agent_cost_first_timestamp_seconds{store_id="s"}
        values: _x10 300x30
      - series: claude_agent_cost_usd_total{store_id="s", late_history="true"}
        values: _x11 1 900x28
      - series: claude_agent_unpriced_tokens_total{store_id="s", model="m"}
        values: _x10 12000x30
      - series: claude_agent_unpriced_tokens_first_timestamp_seconds{store_id="s", model="m"}
        values: _x10 300x30
      - series: claude_agent_unpriced_tokens_total{store_id="s", model="m", late_history="true"}
        values: _x11 1 900x28
    alert_rule_test:
      - { alertname: ClaudeAgentDailyBudget, eval_time: 19m }
      - { alertname: ClaudeAgentUnpricedTokens, eval_time: 19m }
      - alertname: ClaudeAgentDailyBudget
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, user: s }
            exp_annotations:
              summary: s spent $210.00 in the last 24 hours
              runbook_url: /user/#claudeagentdailybudget

  - name: an exporter without a user has a budget of its own, which clears a day later
    interval: 1m
    input_series:
      - series: claude_agent_cost_usd_total{store_id="s"}
        values: 0 250x1500
    alert_rule_test:
      - alertname: ClaudeAgentDailyBudget
        eval_time: 23h
        exp_alerts:
          - exp_labels: { severity: warning, user: s }
            exp_annotations:
              summary: s spent $250.00 in the last 24 hours
              runbook_url: /user/#claudeagentdailybudget
      - { alertname: ClaudeAgentDailyBudget, eval_time: 24h10m }

  - name: unpriced tokens fire for an hour
    interval: 1m
    input_series:
      - series: claude_agent_unpriced_tokens_total{store_id="s", user="dev", model="claude-next"}
        values: _x10 12000x80
      - series: claude_agent_unpriced_tokens_first_timestamp_seconds{store_id="s", user="dev", model="claude-next"}
        values: _x10 590x80
    alert_rule_test:
      - alertname: ClaudeAgentUnpricedTokens
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: warning, store_id: s, user: dev, model: claude-next }
            exp_annotations:
              summary: Exporter s of dev has no price for claude-next, which used 12k tokens in the last hour
              runbook_url: /user/#claudeagentunpricedtokens
      - { alertname: ClaudeAgentUnpricedTokens, eval_time: 74m }

  - name: spans fire when none leaves, but not while a backlog drains
    interval: 1m
    input_series:
      - series: claude_agent_exporter_spans_waiting{store_id="s"}
        values: 400x30
      - series: claude_agent_exporter_spans_sent_total{store_id="s"}
        values: 70x30
      - series: claude_agent_exporter_spans_waiting{store_id="draining"}
        values: 90000-1000x30
      - series: claude_agent_exporter_spans_sent_total{store_id="draining"}
        values: 0+1000x30
    alert_rule_test:
      - { alertname: ClaudeAgentSpansStuck, eval_time: 14m }
      - alertname: ClaudeAgentSpansStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: &about-exporter { severity: warning, store_id: s }
            exp_annotations:
              summary: Exporter s cannot send its 400 waiting spans
              runbook_url: /user/#claudeagentspansstuck

  - name: newly refused spans fire, and old ones do not
    interval: 1m
    input_series:
      - series: claude_agent_exporter_spans_refused_total{store_id="s"}
        values: 5x4 12x30
    alert_rule_test:
      - { alertname: ClaudeAgentSpansRefused, eval_time: 4m }
      - alertname: ClaudeAgentSpansRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: *about-exporter
            exp_annotations:
              summary: The back end refused 7 spans from exporter s
              runbook_url: /user/#claudeagentspansrefused
      - { alertname: ClaudeAgentSpansRefused, eval_time: 25m }

  - name: a store fires once it has failed for ten minutes
    interval: 1m
    input_series:
      - series: claude_agent_exporter_store_writable{store_id="s"}
        values: 0x3 1 0x15
    alert_rule_test:
      - { alertname: ClaudeAgentStoreFailing, eval_time: 12m }
      - alertname: ClaudeAgentStoreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, store_id: s }
            exp_annotations:
              summary: Exporter s cannot write to its store
              runbook_url: /user/#claudeagentstorefailing

  - name: a laptop that sleeps for two hours, with an agent at work and spans waiting, raises nothing
    interval: 1m
    input_series:
      - series: claude_agent_instance_info{store_id="s", agent_id="a1", agent_type="Explore", project_name="shop"}
        values: 1x12 _x120 1x5
      - series: claude_agent_instance_running{store_id="s", agent_id="a1"}
        values: 1x12 _x120 1x5
      - series: claude_agent_instance_round_age_seconds{store_id="s", agent_id="a1"}
        values: 0+60x12 _x120 780+60x5
      - series: claude_agent_instance_round_tree_cost_usd{store_id="s", agent_id="a1"}
        values: 2x12 _x120 3x5
      - series: claude_agent_cost_usd_total{store_id="s"}
        values: 900x12 _x120 901x5
      - series: claude_agent_exporter_spans_waiting{store_id="s"}
        values: 40x12 _x120 40 0x4
      - series: claude_agent_exporter_spans_sent_total{store_id="s"}
        values: 70x12 _x120 70 110x4
    promql_expr_test:
      - &never-fired
        expr: count_over_time(ALERTS{alertstate="firing"}[3h])
        eval_time: 138m

  - name: a first start on months of history, in the middle of a session that once lost a message, raises nothing
    interval: 1m
    input_series:
      - *explorer
      - series: claude_agent_instance_lost_messages{store_id="s", agent_id="a1"}
        values: 1x120
      - series: claude_agent_messages_total{store_id="s", project_name="shop", outcome="lost"}
        values: 14x120
      - series: claude_agent_messages_first_timestamp_seconds{store_id="s", project_name="shop", outcome="lost"}
        values: -8000000x120
      - series: claude_agent_cost_usd_total{store_id="s"}
        values: 9000+0.1x120
      - series: claude_agent_cost_first_timestamp_seconds{store_id="s"}
        values: -8000000x120
      - series: claude_agent_unpriced_tokens_total{store_id="s", model="claude-old"}
        values: 500000x120
      - series: claude_agent_unpriced_tokens_first_timestamp_seconds{store_id="s", model="claude-old"}
        values: -8000000x120
    promql_expr_test:
      - *never-fired
