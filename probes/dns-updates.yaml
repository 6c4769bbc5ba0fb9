# DNS with dynamic updates: how long does a record take to reach a secondary server?
#
#   export DNS_ZONE=example.com DNS_PRIMARY=192.0.2.1 DNS_SECONDARY=192.0.2.2
#   export TSIG_FILE=/etc/watcher/tsig.key
#   watcher run -c probes/dns-updates.yaml
#
# It needs dig and nsupdate. Each run adds one TXT record and removes it.

probes:
  - name: dns-updates
    kind: cycle
    every: 15m
    stale: {allow: 30s}
    steps:
      create:
        command: [nsupdate, -k, "${TSIG_FILE}"]
        stdin: |
          server ${DNS_PRIMARY} ${DNS_PORT:-53}
          update add {{ marker }}.${DNS_ZONE} 60 TXT {{ marker }}
          send
      primary: &read
        command:
          [dig, +noall, +comments, +answer, -p, "${DNS_PORT:-53}", "@${DNS_PRIMARY}",
           TXT, "{{ marker }}.${DNS_ZONE}"]
        # dig exits with 0 on SERVFAIL and REFUSED too, which say nothing of the record.
        expect: {text: {matches: "status: (NOERROR|NXDOMAIN)"}}
        source: true
      secondary:
        <<: *read
        command:
          [dig, +noall, +comments, +answer, -p, "${DNS_PORT:-53}", "@${DNS_SECONDARY}",
           TXT, "{{ marker }}.${DNS_ZONE}"]
        source: false
      delete:
        command: [nsupdate, -k, "${TSIG_FILE}"]
        stdin: |
          server ${DNS_PRIMARY} ${DNS_PORT:-53}
          update delete {{ marker }}.${DNS_ZONE} TXT
          send
