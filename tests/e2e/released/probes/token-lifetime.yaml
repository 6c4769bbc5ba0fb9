# An OAuth2 token's lifetime. If it shrinks, logins still work and long jobs fail half-way.
#
#   export OAUTH_TOKEN_URL=https://auth.example.com/oauth/token
#   export OAUTH_API_URL=https://cms.example.com/api/articles
#   export OAUTH_CLIENT_ID=... OAUTH_CLIENT_SECRET=...
#   watcher run -c probes/token-lifetime.yaml
#
# Each run asks for one token and makes one read with it.

probes:
  - name: token-lifetime
    kind: flow
    every: 30m
    steps:
      grant:
        method: POST
        url: ${OAUTH_TOKEN_URL}
        form:
          grant_type: client_credentials
          client_id: ${OAUTH_CLIENT_ID}
          client_secret: ${OAUTH_CLIENT_SECRET}
        # A secret capture is removed from everything that is stored or shown.
        capture: {token: {json: $.access_token, secret: true}}
        # In seconds: the lifetime that your clients rely on. This is what the server states;
        # the probe does not wait for the token to expire.
        expect: {json: {$.expires_in: {min: 3000}}}
      use:
        url: ${OAUTH_API_URL}
        headers: {Authorization: "Bearer {{ token }}"}
        expect: {status: 200}
