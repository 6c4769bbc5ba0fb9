apiVersion: 1
providers:
  - name: watcher
    folder: Watcher
    type: file
    options: {path: /etc/grafana/dashboards}
