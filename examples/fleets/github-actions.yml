# Runs an agent under the guard, keeps a report, and fails the job if anything was refused.
name: agent
on: workflow_dispatch
jobs:
  agent:
    # An image built from examples/containers/entrypoint.Containerfile. Actions replaces its
    # entrypoint, so the step has to name shimgate itself.
    runs-on: ubuntu-24.04
    container:
      image: registry.example.com/guarded-agent:1
      options: --user root
    env:
      SHIMGATE_LOG: /var/log/shimgate/ring
      SHIMGATE_LABELS: run=${{ github.run_id }},job=${{ github.job }}
    steps:
      - uses: actions/checkout@v4
      - run: echo /opt/shimgate/bin >>"$GITHUB_PATH"
      - run: shimgate run --workspace . --policy @strict -- /usr/local/bin/agent
      - if: always()
        run: shimlog calls && shimlog report -o report.html
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: shimgate-report, path: report.html}
      - run: shimlog --denied --fail-on-match
