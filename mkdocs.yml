site_name: Moorage
site_dir: dist/site
strict: true
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
hooks: [release/site.py]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

nav:
  - Moorage: README.md
  - Start:
      - docs/tutorial.md
      - docs/concepts.md
      - docs/guarantees.md
  - Run the controller:
      - docs/deploying.md
      - docs/configuration.md
      - docs/operating.md
      - docs/monitoring.md
      - docs/troubleshooting.md
      - docs/upgrading.md
      - docs/restoring.md
  - Move to Moorage:
      - docs/from-occm.md
      - docs/from-octavia-ingress.md
      - docs/from-ingress-nginx.md
      - docs/from-terraform-provider.md
      - docs/from-kops.md
      - docs/from-capo.md
  - Serve traffic:
      - docs/services.md
      - docs/ingress.md
      - docs/ingress-groups.md
      - docs/gateway.md
      - docs/pods.md
      - docs/nodes.md
  - Make clusters:
      - docs/cluster.md
      - docs/cluster-upkeep.md
      - docs/cluster-state.md
      - docs/cluster-api.md
      - docs/terraform.md
  - Reference:
      - docs/reference/commands.md
      - docs/reference/annotations.md
      - docs/reference/cloud-conf.md
      - docs/reference/cluster-file.md
      - docs/reference/limits.md
      - docs/reference/metrics.md
      - docs/reference/reports.md
      - docs/reference/formats.md
      - docs/reference/simulation.md
  - Evidence:
      - docs/tested.md
      - docs/performance.md
  - The project:
      - CHANGELOG.md
      - docs/sandbox.md
      - docs/architecture.md
      - CONTRIBUTING.md
