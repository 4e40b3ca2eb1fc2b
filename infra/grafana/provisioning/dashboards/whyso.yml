apiVersion: 1
providers:
  - name: whyso
    type: file
    options:
      path: /etc/grafana/dashboards
