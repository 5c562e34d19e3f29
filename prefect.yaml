# `prefect deploy --all` registers these with the server that PREFECT_API_URL names.
# Workers run the installed agefm package, so there is nothing to build or pull.
name: agefm

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: protect
    description: Protects what is new in `source`. Give `source`, `dest` and any `settings` when you start a run.
    entrypoint: agefm.flows.protect.protect_flow
    work_pool:
      name: agefm
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
