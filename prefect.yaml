# `manycast serve` and `prefect deploy --all` both make these deployments.
name: manycast

# The flows come from the installed package, so a worker has no code to fetch.
pull: []

definitions:
  work_pool: &work_pool
    name: manycast
    job_variables:
      # Relative paths resolve in the worker's directory. Prefect's default is a temporary
      # directory, which would be deleted with the results.
      working_dir: .
      command: python -P -m flows.engine

deployments:
  - name: tourism
    entrypoint: flows.tourism.tourism
    work_pool: *work_pool
    parameters:
      batch_size: 1 # one task per series, named after it
    schedules:
      - cron: "0 6 * * *"
        timezone: UTC

  - name: beer
    entrypoint: flows.beer.beer
    work_pool: *work_pool

  - name: any-file
    entrypoint: flows.run.run
    work_pool: *work_pool
