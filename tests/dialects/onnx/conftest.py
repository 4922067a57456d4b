import os

# onnxruntime reads this when it is imported, and otherwise reports usage to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
