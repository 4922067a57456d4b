"""The kernels through NVIDIA's compiler: no warning, no spill, and the instructions we meant."""

import itertools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gpu import cases, kernels, rig, statistics

from pypool._backends.cuda.launch import strided
from pypool._backends.cuda.launch.elementwise import UPLOAD
from pypool._backends.cuda.launch.regions import region_kernel
from pypool._backends.cuda.launch.segments import segment_kernel
from pypool._backends.cuda.planning.elementwise import (
    ElementwiseTypes,
    checking_kernel,
    elementwise_kernel,
)
from pypool._backends.cuda.planning.recipes import PLAIN_OPERATIONS
from pypool._backends.cuda.runtime import compiler
from pypool._core import TYPE_NAMES
from pypool._spec.operations import Extremum, Missing, Operation, Options, Unpool

# Operation, shape, kernel, stride and padding, from well-known networks.
MAIN = {
    "vgg": ("max", (8, 64, 224, 224), 2, 2, 0),
    "resnet": ("max", (16, 64, 112, 112), 3, 2, 1),
    "googlenet": ("max", (32, 192, 28, 28), 3, 1, 1),
    "densenet": ("avg", (32, 128, 56, 56), 2, 2, 0),
}
OTHER_LAYERS = {
    "alexnet": ("max", (32, 96, 55, 55), 3, 2, 0),
    "yolo-sppf": ("max", (8, 256, 20, 20), 5, 1, 2),
    "yolo-spp": ("max", (8, 512, 19, 19), 13, 1, 6),
    "inception": ("avg", (32, 256, 35, 35), 3, 1, 1),
    "global": ("avg", (32, 2048, 7, 7), 7, 1, 0),
}


def layer_kernels(layers, dtype="float32"):
    for op, shape, kernel, stride, padding in layers.values():
        window = {"kernel": kernel, "stride": stride, "padding": padding}
        for order in (None, cases.CHANNELS_LAST):
            forward, backward = kernels.step(op, *kernels.geometry_of(shape, window, order), dtype)
            yield from forward + backward


def case_geometry(name):
    case = cases.ALL[name]
    return kernels.geometry_of(case.shape, case.window, case.order)


def kernels_of_each_geometry():
    yield from layer_kernels(MAIN | OTHER_LAYERS)
    for name in list(cases.ALL)[rig.SAMPLE]:
        for op in ("max", "avg"):
            forward, backward = kernels.step(op, *case_geometry(name))
            yield from forward + backward


def kernels_of_each_layer():
    layers = [case for group in cases.NETWORK_LAYERS.values() for case in group.values()]
    choices = itertools.product(layers, ("max", "avg"), ("bfloat16", "float16", "float32"))
    for case, op, dtype in list(choices)[rig.SAMPLE]:
        geometry = kernels.geometry_of(case.shape, case.window, case.order)
        forward, backward = kernels.step(op, *geometry, dtype)
        yield from forward + backward


def kernels_of_each_type():
    for dtype in TYPE_NAMES[rig.SAMPLE]:
        for name in ("k2-wide-rows", "global-7x7"):
            geometry, plan = case_geometry(name)
            for op in ("max", "avg"):
                forward, backward = kernels.step(op, geometry, plan, dtype)
                yield from forward + backward
            if dtype != "bool":
                yield from kernels.sources(geometry, Options(Operation.AVERAGE), dtype, dtype)
        geometry = case_geometry("adaptive")[0]
        yield from kernels.sources(geometry, Options(Operation.STOCHASTIC), dtype, dtype)
        if dtype != "bool":
            yield from kernels.sources(
                geometry, Options(Operation.UNPOOL_BACKWARD), dtype, dtype, dtype
            )
        cell = np.dtype(dtype)
        yield elementwise_kernel("eltwise", "max", 2, 2, ElementwiseTypes(cell, cell, None))
        yield elementwise_kernel(
            "eltwise",
            "sum",
            2,
            2,
            ElementwiseTypes(cell, kernels.mean_dtype(cell), None),
        )


def kernels_of_each_operation():
    reads = {
        Operation.EXTREMUM: ["int64"],
        Operation.STOCHASTIC: ["int32"],
        Operation.UNPOOL_BACKWARD: ["float32"],
        Operation.EXTREMUM_BACKWARD: ["int64"],
        Operation.UNPOOL: ["uint16"],
        Operation.AVERAGE_BACKWARD: [None, "f2"],
        Operation.LP_BACKWARD: [None, "f8"],
        Operation.ALL_TIES_BACKWARD: [None, "f4", "f4"],
    }
    for name, outer in ("k3s2-padded-wide-rows", 1), ("wide", 2**31):
        geometry = case_geometry(name)[0]._replace(outer=outer)
        for operation in PLAIN_OPERATIONS:
            options = Options(
                operation,
                missing=Missing(omit_nan=True),
                extremum=Extremum(minimum=True),
                unpool=Unpool(last_writer=True),
            )
            yield from kernels.sources(geometry, options, "f4", "f4", *reads.get(operation, []))
    single, byte = np.dtype("f4"), np.dtype("u1")
    # Sums that are compensated, scaled or wider than their cells.
    for name in ("k3s2-channels-last", "blocks", "wide"):
        geometry = case_geometry(name)[0]
        for operation in (
            Operation.AVERAGE,
            Operation.LP,
            Operation.STOCHASTIC_INFERENCE,
            Operation.AVERAGE_BACKWARD,
        ):
            yield from kernels.sources(geometry, Options(operation), "f8", "f8")
    for op in ("sum", "prod", "max"):
        for template in ("eltwise", "eltwise_backward"):
            for count in (0, 3, 8):
                mask = byte if op == "max" else None
                yield elementwise_kernel(
                    template, op, count, 4, ElementwiseTypes(single, single, mask)
                )
    yield elementwise_kernel(
        "product_backward", "prod", 0, 1, ElementwiseTypes(single, single, None)
    )
    yield checking_kernel(single)
    yield UPLOAD
    yield strided._copying((2, 3, 4), (48, 16, 4), (4, 8, 24), single).kernel


def nvcc(sources, directory, *options):
    """Compile many kernels at once, each in a namespace, and give what the compiler printed."""
    includes, bodies = {}, []
    for number, (name, text) in enumerate(dict.fromkeys(sources)):
        head, body = text.split("struct Spec", 1)
        includes |= dict.fromkeys(head.splitlines())
        body = body.replace(name, f"{name}_{number}")
        bodies.append(f"namespace kernel_{number} {{\nstruct Spec{body}}}")
    (directory / "all.cu").write_text("\n".join([*includes, *bodies]))
    real = Path(os.environ["CUDA_HOME"], "bin", "nvcc")
    command = [real, *compiler.OPTIONS, f"-I{compiler.CUDA_SOURCES}", *options, "all.cu"]
    ended = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return len(bodies), ended.stderr


def kernels_of_regions():
    return [
        region_kernel(averages, backward, np.dtype(dtype), None if averages else np.dtype("i4"))
        for averages in (False, True)
        for backward in (False, True)
        for dtype in ("f2", "f8")
    ]


def kernels_of_segments():
    return [
        segment_kernel(reduce, np.dtype(dtype), lanes, backward)
        for reduce in ("mean", "min")
        for backward in (False, True)
        for dtype, lanes in (("f2", 8), ("f4", 1), ("f8", 2))
    ]


GROUPS = [kernels_of_each_geometry, kernels_of_each_type, kernels_of_each_operation]
GROUPS += [kernels_of_each_layer, statistics.kernels, kernels_of_regions, kernels_of_segments]


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("group", GROUPS)
def test_kernels_compile_cleanly_and_stay_in_registers(group, architecture, tmp_path):
    count, report = nvcc(group(), tmp_path, "--cubin", f"-arch={architecture}", "-Xptxas=-v")
    assert "warning" not in report
    usage = re.findall(r"Function properties for (pypool_\w+)\n\s*(.*)", report)
    assert len(usage) == count
    clean = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"
    for name, frame in usage:
        if name.startswith("pypool_separable"):
            # On an H100 it is quicker with four resident blocks, even where it must then spill.
            assert int(frame.split()[0]) <= 512, name
        else:
            assert frame == clean, name


def test_the_groups_hold_every_kernel_template(monkeypatch):
    # A quick run takes every fourth problem, which need not reach every template.
    monkeypatch.setattr(rig, "QUICK", False)
    sources = "".join(path.read_text() for path in compiler.CUDA_SOURCES.glob("*/*.cu*"))
    templates = set(re.findall(r"DEVICE void (\w+)\(const \w*Job[^,)]*& job\)", sources))
    assert {kernel.name for group in GROUPS for kernel in group()} == {
        f"pypool_{template}" for template in templates
    }


@pytest.mark.parametrize("folder", ["core", "reducers", "loops", "ops"])
def test_every_file_includes_what_it_uses(folder):
    emulator = Path(__file__).parents[1] / "emulator/include"
    files = sorted((compiler.CUDA_SOURCES / folder).glob("*.cu*"))
    options = ["-std=c++17", "-fsyntax-only", "-w", f"-I{emulator}", "-include", "cuda_device.h"]
    subprocess.run(["g++", *options, "-x", "c++", *files], check=True)


def test_main_kernels_have_wide_accesses_and_never_divide_integers(tmp_path):
    sources = list(dict.fromkeys(layer_kernels(MAIN)))
    nvcc(sources, tmp_path, "--ptx", "-arch=sm_90")
    entries = (tmp_path / "all.ptx").read_text().split(".entry ")[1:]
    for kernel, entry in zip(sources, entries, strict=True):
        assert not re.search(r"\b(div|rem)\.[su]\d+", entry), entry[:20]
        # The input's side holds most of the bytes: it is read forward, and written backward.
        access = "st" if "Backward" in kernel.text else "ld"
        # Channels last, the gradient of a maximum at stride 1 trades width for shared loads.
        words = 2 if "lanes = 2;" in kernel.text and access == "st" else 4
        assert re.search(rf"\b{access}\.global\.(nc\.)?v{words}\.[fbu]32", entry), entry[:20]


def test_pycuda_drives_the_real_nvcc(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['CUDA_HOME']}/bin", prepend=os.pathsep)
    name, text = next(layer_kernels(MAIN))
    code = compiler.compiled(text, "sm_90")
    assert code.startswith(b"\x7fELF")
    assert name.encode() in code
