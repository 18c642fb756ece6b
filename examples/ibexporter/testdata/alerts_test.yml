# For promtool test rules. Each test lists every alert that fires, so that a rule which
# fires where it should not fails too.
rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy fabric
    interval: 1m
    input_series:
      - {series: 'up{job="infiniband"}', values: 1x60}
      - {series: infiniband_up, values: 1x60}
      - {series: infiniband_poll_complete, values: 1x20 0x3 1x40}
      - {series: infiniband_poll_timestamp_seconds, values: 0+60x60}
      - {series: infiniband_poll_interval_seconds, values: 60x60}
      - {series: infiniband_poll_duration_seconds, values: 2x60}
      - {series: infiniband_slow_poll_complete, values: 0x2 1x60}
      - {series: infiniband_slow_poll_timestamp_seconds, values: 0x10 600x9 1200x9}
      - {series: infiniband_slow_poll_interval_seconds, values: 600x60}
      - {series: infiniband_slow_poll_duration_seconds, values: 30x60}
      - {series: 'infiniband_node_info{guid="0x1",description="leaf0"}', values: 1x60}
      - {series: 'infiniband_findings{kind="plane-down",severity="error"}', values: 0x60}
      - {series: 'infiniband_findings{kind="plane-slow",severity="warning"}', values: 0x60}
      # An empty port, and one whose host has restarted.
      - {series: 'infiniband_port_state{guid="0x1",port="1"}', values: 1x60}
      - {series: 'infiniband_port_state{guid="0x1",port="2"}', values: 4x14 1x5 4x40}
      - {series: 'infiniband_port_link_downed_total{guid="0x1",port="2"}', values: 7x14 8x45}
      - {series: 'infiniband_port_symbol_errors_total{guid="0x1",port="2"}', values: 100x20 900x40}
      - {series: 'infiniband_port_saturated{guid="0x1",port="2",name="PortXmitWait"}', values: 1x60}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m, exp_samples: []}

  - name: no such job
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="InfinibandExporterDown"}', value: 1}]

  - name: exporters that do not see everything
    interval: 1m
    input_series:
      - {series: 'up{job="infiniband",instance="dead"}', values: 0x60}
      - {series: 'infiniband_up{instance="blind"}', values: 0x60}
      - {series: 'infiniband_poll_complete{instance="blind"}', values: 0x60}
      - {series: 'infiniband_slow_poll_complete{instance="blind"}', values: 0x60}
      - {series: 'infiniband_up{instance="partial"}', values: 1x60}
      - {series: 'infiniband_poll_complete{instance="partial"}', values: 0x60}
      - {series: 'infiniband_slow_poll_complete{instance="partial"}', values: 0x60}
      - {series: 'infiniband_poll_timestamp_seconds{instance="stuck"}', values: 0x60}
      - {series: 'infiniband_poll_interval_seconds{instance="stuck"}', values: 60x60}
      - {series: 'infiniband_poll_duration_seconds{instance="stuck"}', values: 2x60}
      - {series: 'infiniband_slow_poll_timestamp_seconds{instance="stuck"}', values: 0x60}
      - {series: 'infiniband_slow_poll_interval_seconds{instance="stuck"}', values: 600x60}
      - {series: 'infiniband_slow_poll_duration_seconds{instance="stuck"}', values: 30x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="InfinibandExporterDown",instance="dead"}', value: 1}
          - {labels: '{alertname="InfinibandFabricUnseen",instance="blind"}', value: 1}
          - {labels: '{alertname="InfinibandPollIncomplete",instance="partial"}', value: 1}
          - {labels: '{alertname="InfinibandSlowPollIncomplete",instance="partial"}', value: 1}
          - {labels: '{alertname="InfinibandPollOld",instance="stuck"}', value: 1}
          - {labels: '{alertname="InfinibandSlowPollOld",instance="stuck"}', value: 1}

  - name: faults of the fabric
    interval: 1m
    input_series:
      - {series: 'up{job="infiniband"}', values: 1x60}
      - {series: 'infiniband_node_info{guid="0x1",description="leaf0"}', values: 1x60}
      - {series: 'infiniband_findings{kind="no-master-sm",severity="error"}', values: 1x60}
      - {series: 'infiniband_findings{kind="peer-silent",severity="error",guid="0x1",port="5",plane="2"}', values: 1x60}
      - {series: 'infiniband_findings{kind="link-degraded",severity="warning",guid="0x1",port="6"}', values: 1x60}
      - {series: 'infiniband_port_state{guid="0x1",port="1"}', values: 4x5 1x55}
      - {series: 'infiniband_port_link_downed_total{guid="0x1",port="2"}', values: 0x5 1x5 2x5 3x45}
      - {series: 'infiniband_port_symbol_errors_total{guid="0x1",port="3"}', values: 0+5x60}
      - {series: 'infiniband_port_receive_errors_total{guid="0x1",port="4"}', values: 0+1x60}
      - {series: 'infiniband_port_saturated{guid="0x1",port="7",name="SymbolErrorCounter"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="InfinibandError"}', value: 2}
          - {labels: '{alertname="InfinibandWarning"}', value: 1}
          - {labels: '{alertname="InfinibandLinkLost"}', value: 1}
          - {labels: '{alertname="InfinibandLinkFlapping"}', value: 1}
          - {labels: '{alertname="InfinibandLinkErrors"}', value: 2}
          - {labels: '{alertname="InfinibandCounterSaturated"}', value: 1}
    alert_rule_test:
      - alertname: InfinibandError
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, kind: no-master-sm}
            exp_annotations: {summary: no-master-sm. Run ibhealth.}
          - exp_labels: {severity: critical, kind: peer-silent, guid: "0x1", description: leaf0, port: "5", plane: "2"}
            exp_annotations: {summary: peer-silent at leaf0 port 5 plane 2. Run ibhealth.}
      - alertname: InfinibandLinkLost
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, guid: "0x1", description: leaf0, port: "1"}
            exp_annotations: {summary: leaf0 port 1 has lost its link.}
