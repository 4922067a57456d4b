"""The CPU quota is the tightest limit of the process's control group and of those above it."""

import sys

import pytest

from pypool import _core

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has control groups")

NO_LIMIT = 1024
V2 = "30 25 0:26 {root} {mount} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "37 36 0:33 {root} {mount} rw,relatime - cgroup cgroup rw,cpu,cpuacct"
CPUSET = "39 36 0:35 {root} {mount} rw,relatime - cgroup cgroup rw,cpuset"


def v1_limit(folder, time):
    return {f"{folder}/cpu.cfs_quota_us": time, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("mount", "root", "groups", "files", "cores"),
    [
        (V2, "/", "0::/", {"cpu.max": "250000 100000"}, 3),
        (V2, "/", "0::/", {"cpu.max": "max 100000"}, NO_LIMIT),
        (V2, "/", "0::/user.slice/a.scope", {"user.slice/a.scope/cpu.max": "50000 100000"}, 1),
        (V2, "/", "0::/a/b", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "max 100000"}, 4),
        (V2, "/", "0::/a/b", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "20000 10000"}, 2),
        (V2, "/", "0::/a", {"b/cpu.max": "100000 100000", "../cpu.max": "1 1"}, NO_LIMIT),
        (V2, "/docker/1", "0::/docker/1/job", {"job/cpu.max": "200000 100000"}, 2),
        (V2, "/docker/1", "0::/elsewhere", {"cpu.max": "200000 100000"}, 2),
        (V1, "/", "5:cpuset:/x\n4:cpu,cpuacct:/slurm/job_7\n0::/", v1_limit("slurm", 600_000), 6),
        (V1, "/", "4:cpu,cpuacct:/slurm", v1_limit("slurm", -1), NO_LIMIT),
        (CPUSET, "/", "5:cpuset:/a\n4:cpu:/a", v1_limit("a", 100_000), NO_LIMIT),
        (V2, "/", "garbage", {"cpu.max": "1 1"}, NO_LIMIT),
    ],
)
def test_the_tightest_limit(tmp_path, mount, root, groups, files, cores):
    for name, text in files.items():
        path = tmp_path / "mount" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    cgroup, mountinfo = tmp_path / "cgroup", tmp_path / "mountinfo"
    cgroup.write_text(groups + "\n")
    line = mount.format(root=root, mount=tmp_path / "mount")
    mountinfo.write_text(f"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{line}\n")
    assert _core.cpu_quota(bytes(cgroup), bytes(mountinfo)) == cores


def test_a_system_without_control_groups(tmp_path):
    assert _core.cpu_quota(bytes(tmp_path / "absent"), bytes(tmp_path / "absent")) == NO_LIMIT
