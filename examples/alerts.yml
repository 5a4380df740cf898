# Alert rules for Prometheus. List this file under `rule_files`, and scrape streamkin's /metrics as job "streamkin".
# streamkin waits before it believes a change, so the rules on streams need no `for`.
groups:
  - name: streamkin-streams
    rules:
      - alert: StreamLeftItsPeers
        # It lasts while the stream is an outlier, and also once it has settled in another group.
        expr: streamkin_stream_left_peers == 1
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} no longer behaves like its peers."

      - alert: StreamFitsNoGroup
        expr: streamkin_stream_outlier == 1 unless streamkin_stream_left_peers == 1
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.stream }} behaves like no other stream."

      - alert: StreamSilent
        expr: streamkin_stream_silent == 1
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.stream }} has stopped reporting."

  - name: streamkin-service
    rules:
      - alert: StreamkinDown
        expr: up{job="streamkin"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "streamkin on {{ $labels.instance }} cannot be scraped."

      - alert: StreamkinInTrouble
        expr: streamkin_problem == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "streamkin has a problem ({{ $labels.part }}). Its /health says more."

      - alert: StreamkinBehind
        expr: streamkin_lag_seconds > 60
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "streamkin is {{ $value | humanizeDuration }} behind its input."

      - alert: StreamkinCannotReadMessages
        expr: rate(streamkin_bad_messages_total[5m]) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "streamkin keeps getting messages that it cannot read. Its log says why."
