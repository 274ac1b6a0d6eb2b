"""The description of each command. Those in `FLOW_COMMANDS` are also flows."""

COMMANDS = {
    "run": "Backtest and forecast the series in a file.",
    "tourism": "Run the study of 518 yearly tourism series.",
    "beer": "Run the study of monthly beer sales.",
    "check": "Show how a file is read, without fitting anything.",
    "models": "List the models and their parameters.",
    "serve": "Start a Prefect server, the deployments and a worker.",
    "export": "Write a stored run to a workbook, a CSV file or a database.",
    "prune": "Delete old runs from an output directory.",
}
FLOW_COMMANDS = ("run", "tourism", "beer")
