"""The card command: a failure costs only itself, and the benchmark runs on the emulator."""

import importlib
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.emulator
card = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("card.py"))))


@pytest.fixture(autouse=True)
def outside_xdist(monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)


def test_a_part_may_take_nine_minutes_and_the_first_three_twenty(tmp_path):
    limits = {name: card.seconds_for(part(tmp_path)) for name, part in card.PARTS.items()}
    assert list(limits)[:3] == ["smoke", "benchmark", "tests"]
    assert max(limits.values()) < 9 * 60
    first_three = [*card.smoke(tmp_path), *card.benchmark(tmp_path), *card.tests(tmp_path)]
    assert card.seconds_for(first_three) < 20 * 60


def test_a_long_set_up_is_taken_from_the_steps(tmp_path):
    assert not card.run([card.Step("late", 60, ["sleep", "30"])], tmp_path, set_up=9 * 60)
    assert "late: ran out of time" in (tmp_path / "summary.txt").read_text()


def test_a_plugin_that_the_machine_has_is_not_loaded(tmp_path, monkeypatch):
    """pytest-benchmark 5.2 warns in this way under xdist, and warnings are errors here."""
    plugin = "import warnings\ndef pytest_configure(): warnings.warn('from a plugin')"
    (tmp_path / "noisy.py").write_text(plugin)
    metadata = tmp_path / "noisy-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[pytest11]\nnoisy = noisy\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    step = card.Step("tests", 500, card.pytest(1, card.HERE / "host/test_support.py"))
    assert card.run([step], tmp_path)
    assert "noisy" not in (tmp_path / "log.txt").read_text()


def test_the_files_that_the_parts_leave_out_exist():
    for name in card.WITHOUT_CARD + card.NOT_OF_KERNELS:
        assert list(card.HERE.rglob(f"test_{name}.py"))


def test_each_verdict_is_written_before_the_next_step_starts(tmp_path):
    steps = [
        card.Step("bad", 60, ["sh", "-c", "echo wrong >&2; exit 3"]),
        card.Step("absent", 60, [tmp_path / "absent"]),
        card.Step("hung", 0.5, ["sh", "-c", f"flock {tmp_path}/lock sleep 1000 & wait"]),
        card.Step("last", 60, ["grep", "hung: ran out of time", tmp_path / "summary.txt"]),
    ]
    assert not card.run(steps, tmp_path)
    verdicts = [line.split()[1] for line in (tmp_path / "summary.txt").read_text().splitlines()]
    assert verdicts == ["failed", "could", "ran", "passed"]
    assert "## bad\nwrong\n## absent" in (tmp_path / "log.txt").read_text()
    assert card.run([card.Step("unlocked", 60, ["flock", tmp_path / "lock", "true"])], tmp_path)


@pytest.mark.parametrize(
    ("output", "passes"),
    [
        ("=== 9 passed, 2 skipped in 3.10s ===\n========= ERROR SUMMARY: 0 errors", True),
        ("=== 9 passed in 3.10s ===\n========= RACECHECK SUMMARY: 0 hazards displayed", True),
        ("=== 9 passed in 3.10s ===\n========= RACECHECK SUMMARY: 10 hazards displayed", False),
        ("=== 1 failed, 9 passed in 3.10s ===\n========= ERROR SUMMARY: 0 errors", False),
        ("=== 9 passed, 1 error in 3.10s ===\n========= ERROR SUMMARY: 0 errors", False),
        ("========= Target application terminated before first instrumented API call", False),
    ],
)
def test_a_checker_passes_only_on_a_clean_report(output, passes, tmp_path):
    (step,) = card.PARTS["racecheck"](tmp_path)
    assert card.run([step._replace(command=["echo", output])], tmp_path) == passes


FAULTS = """
import time
import numpy as np
from gpu import rig
from pypool._backends.cuda import DeviceArray
def test_fault():
    DeviceArray.from_host(np.ones(4))
    rig.controls().faulted = True
def test_hang():
    time.sleep(1000)
def test_afterwards():
    assert DeviceArray.from_host(np.ones(4)).get().all()
"""


def test_a_fault_or_a_hang_costs_one_test(tmp_path):
    (tmp_path / "test_faults.py").write_text(FAULTS)
    command = card.pytest(1, tmp_path / "test_faults.py")
    step = card.Step("faults", 500, command, [("PYPOOL_TEST_HANG_SECONDS", "5")])
    assert not card.run([step], tmp_path)
    log = (tmp_path / "log.txt").read_text()
    assert "This worker ends, because CUDA failed" in log
    assert "in test_hang" in log
    assert log.index("test_fault failed:") < log.index("test_hang failed:")
    assert any("PASSED" in line and "test_afterwards" in line for line in log.splitlines())


def test_every_suite_of_the_benchmark_runs(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("scipy")
    wanted = ["cuda-bfloat16-nhwc", "cuda-filters", "cuda-float32-nchw", "cuda-host-torch"]
    wanted += ["cuda-torch"]
    assert card.main(["benchmark", "--output", str(tmp_path), "--", "--tables", *wanted])
    results = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert sorted(table["name"] for result in results for table in result["tables"]) == wanted
    assert "cuda-filters: median 3 float32: side 64" in (tmp_path / "log.txt").read_text()


def test_the_benchmark_trusts_only_pytorchs_contiguous_results(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(card.ROOT / "benchmarks")
    gradient, layouts = torch.ops.aten.avg_pool2d_backward, []

    def wrong_if_channels_last(dy, x, *arguments):
        layouts.append(x.is_contiguous())
        return gradient(dy, x, *arguments) + (0 if x.is_contiguous() else 1)

    monkeypatch.setattr(torch.ops.aten, "avg_pool2d_backward", wrong_if_channels_last)
    options = importlib.import_module("harness.suite").Options(
        ("inception-v3",), ("*-nhwc",), smoke=True
    )
    result = importlib.import_module("cuda_suites.cuda_pooling").run(options)
    assert result.failed_rows == []
    assert set(layouts) == {True, False}  # it still times the channels-last gradient


def test_a_wrong_row_of_the_benchmark_spares_the_others(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("scipy")
    (tmp_path / "sitecustomize.py").write_text("import pypool; pypool.max_pool = pypool.avg_pool")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    (step,) = (step for step in card.benchmark(tmp_path) if step.name == "cuda-filters")
    assert not card.run([step], tmp_path)
    result = json.loads((tmp_path / "cuda-filters.json").read_text())
    assert result["failed_rows"] == [
        "cuda-filters: max 3 float32",
        "cuda-filters: disk max 3 float32",
    ]
    assert list(result["tables"][0]["rows"]) == ["avg 3 float32", "median 3 float32"]
