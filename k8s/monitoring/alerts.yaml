# Without the Prometheus operator, save `spec` as a rule file. Each ratio waits for enough traffic to mean something.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: contextd
spec:
  groups:
    - name: contextd
      rules:
        - alert: ContextdPromptCacheHitLow
          expr: |
            sum by (tenant, agent) (increase(contextd_prompt_cache_reported_tokens_total[30m]))
              / (sum by (tenant, agent) (increase(contextd_reported_input_tokens_total[30m])) > 100000) < 0.5
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.tenant }}/{{ $labels.agent }}: {{ $value | humanizePercentage }} of input comes from the prompt cache"
            description: See contextd_epoch_causes_total for what changes the prefix, and run contextd doctor.
        - alert: ContextdToolSelectionLow
          expr: |
            sum by (tenant, agent) (increase(contextd_tool_selections_total{result="wrong"}[1h]))
              / (sum by (tenant, agent) (increase(contextd_tool_selections_total[1h])) >= 20) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.tenant }}/{{ $labels.agent }}: {{ $value | humanizePercentage }} of tasks got the wrong tools"
            description: Pin the everyday tools, add keywords, or offer find_tools.
        - alert: ContextdTaskCompletionFalling
          expr: |
            sum by (tenant, agent) (increase(contextd_task_outcomes_total{result="completed"}[1d] offset 1h))
              / (sum by (tenant, agent) (increase(contextd_task_outcomes_total[1d] offset 1h)) >= 20)
            + sum by (tenant, agent) (increase(contextd_task_outcomes_total{result!="completed"}[1h]))
              / (sum by (tenant, agent) (increase(contextd_task_outcomes_total[1h])) >= 20)
            - 1 > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.tenant }}/{{ $labels.agent }}: task completion is {{ $value | humanizePercentage }} below the last day's"
            description: Compare the agent with its last version in contextd replay.
        - alert: ContextdTokensPerCallJumped
          expr: |
            sum by (tenant, agent) (increase(contextd_input_tokens_sum[15m]))
              / (sum by (tenant, agent) (increase(contextd_input_tokens_count[15m])) >= 20)
            / (sum by (tenant, agent) (increase(contextd_input_tokens_sum[1d] offset 1h))
              / sum by (tenant, agent) (increase(contextd_input_tokens_count[1d] offset 1h))) > 1.5
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.tenant }}/{{ $labels.agent }}: calls are {{ $value | humanize }} times the last day's size"
            description: The dashboard's tokens by slot show which one grew.
        - alert: ContextdSlotGrowing
          expr: |
            sum by (tenant, agent, slot) (increase(contextd_slot_tokens_total[1h]))
              / on (tenant, agent) group_left () (sum by (tenant, agent) (increase(contextd_input_tokens_count[1h])) >= 20)
            > 100 + 1.3 * sum by (tenant, agent, slot) (increase(contextd_slot_tokens_total[1d] offset 1h))
              / on (tenant, agent) group_left sum by (tenant, agent) (increase(contextd_input_tokens_count[1d] offset 1h))
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.tenant }}/{{ $labels.agent }}: the {{ $labels.slot }} slot has grown to {{ $value | humanize }} tokens a call"
            description: Run contextd doctor on the agent.
        - alert: ContextdErrors
          expr: |
            sum(rate(contextd_rpc_requests_total{code=~"INTERNAL|UNAVAILABLE|DATA_LOSS|RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED"}[5m]))
              / sum(rate(contextd_rpc_requests_total[5m])) > 0.01
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value | humanizePercentage }} of calls fail"
            description: See the log's rpc_failed events, and contextd_refused_calls_total.
        - alert: ContextdBacklog
          expr: max(contextd_index_backlog) > 1000 or max(contextd_chat_backlog) > 100
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} items await background work"
            description: Recall uses keywords for them meanwhile. Check the model servers, or add replicas.
        - alert: ContextdProxyFallsBack
          expr: sum(rate(contextd_proxy_fallbacks_total[10m])) / sum(rate(contextd_proxy_requests_total[10m])) > 0.05
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value | humanizePercentage }} of proxy calls go out as they came, and save nothing"
            description: The metric's reason, and each reply's x-contextd-error header, have the cause.
        - alert: ContextdProxyCheckFailed
          expr: sum(increase(contextd_proxy_fallbacks_total{reason="check"}[30m])) > 0
          labels: {severity: warning}
          annotations:
            summary: "{{ $value | humanize }} edited requests failed the last check, so the client's own went out"
            description: The inspector shows the cause on each such call.
        - alert: ContextdPassagesMissing
          expr: sum by (tenant, agent, code) (increase(contextd_warnings_total{code=~"index_loading|no_such_collection"}[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.tenant }}/{{ $labels.agent }}: calls go without passages or memories, for {{ $labels.code }}"
            description: The warning on each call names the collection. Ingest it, or raise --cache_mb if it keeps loading.
        - alert: ContextdKeysRefused
          expr: sum by (reason) (increase(contextd_refused_keys_total[10m])) > 10
          labels: {severity: warning}
          annotations:
            summary: "{{ $value | humanize }} calls were refused for their key ({{ $labels.reason }})"
            description: The log's audit events have each caller's address.
        - alert: ContextdDown
          expr: absent(contextd_store_up)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No contextd pod answers Prometheus
            description: Agents that go through the proxy cannot reach their models.
        - alert: ContextdStoreDown
          expr: contextd_store_up == 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.instance }} cannot reach its store"
            description: The log's store_down event has the cause.
        - alert: ContextdKeysFileInvalid
          expr: contextd_keys_file_valid == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} cannot load its keys file, so revoked keys still work"
            description: The log's keys_not_reloaded event has the cause.
