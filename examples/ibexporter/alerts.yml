# Alert rules for ibexporter, in a job named infiniband. See docs/exporter.md.
groups:
  # What the exporter does not see has no series, and so sets off no other rule.
  - name: infiniband-coverage
    rules:
      - alert: InfinibandExporterDown
        expr: up{job="infiniband"} == 0 or absent(up{job="infiniband"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Prometheus gets no metrics from ibexporter.}

      - alert: InfinibandFabricUnseen
        expr: infiniband_up == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "The exporter sees nothing of the fabric. Check its device and its link."}

      - alert: InfinibandPollIncomplete
        expr: infiniband_poll_complete == 0 and infiniband_up == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The exporter sees only a part of the fabric. Its log names the rest.}

      - alert: InfinibandPollOld
        expr: time() - infiniband_poll_timestamp_seconds > 5 * (infiniband_poll_interval_seconds + infiniband_poll_duration_seconds)
        labels: {severity: critical}
        annotations: {summary: "The exporter has missed five polls, so its metrics are out of date."}

      - alert: InfinibandSlowPollIncomplete
        expr: infiniband_slow_poll_complete == 0 and infiniband_up == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Some error rates or sensors cannot be read. The exporter's log names them.}

      - alert: InfinibandSlowPollOld
        expr: time() - infiniband_slow_poll_timestamp_seconds > 3 * (infiniband_slow_poll_interval_seconds + infiniband_slow_poll_duration_seconds)
        labels: {severity: warning}
        annotations: {summary: Error rates and sensors are out of date.}

  - name: infiniband-fabric
    rules:
      # A finding with a node gets that node's description.
      - alert: InfinibandError
        expr: |
          (infiniband_findings{severity="error"} > 0) * on (job, instance, guid) group_left (description) infiniband_node_info
          or ignoring (description) infiniband_findings{severity="error"} > 0
        for: 2m
        labels: {severity: critical}
        annotations: &finding
          summary: "{{ $labels.kind }}{{ with $labels.description }} at {{ . }}{{ end }}{{ with $labels.port }} port {{ . }}{{ end }}{{ with $labels.plane }} plane {{ . }}{{ end }}. Run ibhealth."

      - alert: InfinibandWarning
        expr: |
          (infiniband_findings{severity="warning"} > 0) * on (job, instance, guid) group_left (description) infiniband_node_info
          or ignoring (description) infiniband_findings{severity="warning"} > 0
        for: 15m
        labels: {severity: warning}
        annotations: *finding

      # A port without a link is no finding, since it may never have had one.
      - alert: InfinibandLinkLost
        expr: |
          (infiniband_port_state == 1 and max_over_time(infiniband_port_state[1h]) == 4)
          * on (job, instance, guid) group_left (description) infiniband_node_info
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.description }} port {{ $labels.port }} has lost its link."}

      - alert: InfinibandLinkFlapping
        expr: |
          (increase(infiniband_port_link_downed_total[30m]) > 2.5)
          * on (job, instance, guid) group_left (description) infiniband_node_info
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.description }} port {{ $labels.port }} keeps going down."}

      # The wait is longer than the window, so one burst, as when a link trains, does not alert.
      - alert: InfinibandLinkErrors
        expr: |
          (increase(infiniband_port_symbol_errors_total[10m]) > 0 or increase(infiniband_port_receive_errors_total[10m]) > 0)
          * on (job, instance, guid) group_left (description) infiniband_node_info
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.description }} port {{ $labels.port }} keeps receiving errors. Run ibphy."}

      - alert: InfinibandCounterSaturated
        expr: |
          infiniband_port_saturated{name=~"SymbolErrorCounter|PortRcvErrors|LinkDownedCounter"}
          * on (job, instance, guid) group_left (description) infiniband_node_info
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.name }} of {{ $labels.description }} port {{ $labels.port }} hides new errors until it is reset."}
