"""The package without any framework. The `tpusim` on the PATH gives the expected results."""

import ast
import graphlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tpusim


def program(*words):
    return subprocess.run(["tpusim", *map(str, words)], capture_output=True, text=True)


def test_run_takes_the_options_of_the_command_and_gives_its_result():
    result = tpusim.run(
        "decoder",
        chip="v5e-4",
        set={"mxu.count": 2.0, "mxu.overlap": False},
        dim={"depth": 2, "width": 512},
        mesh={"fsdp": 2, "tp": 2},
        train=True,
        remat=False,
        matmul_precision=None,
    )
    words = "run decoder -c v5e-4 --set mxu.count=2 --set mxu.overlap=false --train --no-remat"
    words = [*words.split(), "--dim=depth=2,width=512", "--mesh=fsdp=2,tp=2"]
    assert dict(result) == json.loads(program(*words, "--json").stdout)
    assert str(result) == program(*words).stdout
    assert result.layers["cycles"].sum() == result["total"]["cycles"]
    assert "breakdown.memory" in result.layers


def test_run_writes_the_files_and_gives_the_advice_of_the_command(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    result = tpusim.run(
        "mlp", advise=True, output=ours, timeline=ours / "units", dram_trace=ours / "requests"
    )
    traces = ["--timeline", theirs / "units", "--dram-trace", theirs / "requests"]
    assert str(result) == program("run", "mlp", "--advise", "-o", theirs, *traces).stdout
    for name in ("result.json", "layers.csv", "report.html", "units", "requests"):
        assert (ours / name).read_bytes() == (theirs / name).read_bytes()


def test_numbers_of_any_python_type_are_options():
    for batch in (24, 24.0, np.int32(24), "24"):
        assert tpusim.run("mlp", batch=batch)["batch"] == 24
    for batch, message in ((2.5, "'2.5'"), (2**64, str(2**64))):
        with pytest.raises(tpusim.Error, match=f"--batch.*{message}"):
            tpusim.run("mlp", batch=batch)


def test_fit_and_serving_give_the_results_of_their_commands():
    assert dict(tpusim.fit("mlp")) == json.loads(program("fit", "mlp", "--json").stdout)
    expected = program("serving", "gpt2", "--prompt=8", "--generate=2", "--json").stdout
    assert dict(tpusim.serving("gpt2", prompt=8, generate=2)) == json.loads(expected)


def test_results_are_compared_whether_saved_or_not(tmp_path):
    for _ in range(2):
        tpusim.run("mlp", output=tmp_path)
    comparison = tpusim.compare(tmp_path, tpusim.run("mlp", chip="tpu-v4"))
    assert set(comparison.layers["name"]) >= set(tpusim.run("mlp").layers["name"])
    assert "tpu-v4" in str(comparison)


def test_a_sweep_agrees_with_its_runs():
    swept = tpusim.sweep("mlp", axes={"mxu.count": range(1, 3)}, chip="tpu-v5e", batch=512)
    runs = [
        tpusim.run("mlp", chip="tpu-v5e", set={"mxu.count": n}, batch=512, compiler="best")
        for n in (1, 2)
    ]
    assert list(swept.table["cycles"]) == [run["total"]["cycles"] for run in runs]
    assert "iframe" in swept._repr_html_()


def test_any_model_is_compared_on_the_bundled_machines():
    job = {"train": True, "examples": 4096}
    table = tpusim.sweep("mlp", axes="machines", **job).table.set_index(["chip", "precision"])
    row = table.loc["t4", "float32"]
    run = tpusim.run("mlp", chip="t4", precision="float32", batch=4096, **job)
    assert row["examples_in_batch"] == 4096
    assert row["schedule.cost"] == pytest.approx(run["schedule"]["cost"])


def test_a_sweep_reuses_its_points_only_with_the_same_simulator(tmp_path):
    package = shutil.copytree(os.path.dirname(tpusim.__file__), tmp_path / "tpusim")
    # A wheel keeps its libraries in a folder beside the package.
    (tmp_path / "tpusim.libs").symlink_to(os.path.dirname(tpusim.__file__) + ".libs")
    script = "import tpusim; tpusim.sweep('mlp', axes={'batch': [1, 2]}, output='out', jobs=1)"

    def notes():
        command = [sys.executable, "-c", script]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr

    assert "2 to run" in notes()
    assert "0 to run" in notes()
    with next(package.glob("_core*.so")).open("ab") as module:
        module.write(b"another build")
    assert "2 to run" in notes()


def test_a_notebook_gets_the_report_inside_a_frame():
    page = tpusim.run("mlp")._repr_html_()
    assert page.count("<") == 2
    assert "mlp on tpu-v3" in page


@pytest.mark.parametrize(
    ("workload", "options"),
    [("resnet5", {}), ("mlp", {"batch": 0}), ("mlp", {"bach": 2}), ("-x.yaml", {"chip": "a"})],
)
def test_bad_input_raises_the_message_of_the_program(workload, options):
    with pytest.raises(tpusim.Error) as raised:
        tpusim.run(workload, **options)
    words = [f"--{name}={value}" for name, value in options.items()]
    assert program("run", *words, "--", workload).stderr == f"tpusim: error: {raised.value}\n"


def test_warnings_are_pythons():
    with pytest.warns(UserWarning, match="timed as if it fitted"):
        tpusim.run("matmul:8x131072x131072")


def test_threads_get_what_one_thread_gets():
    def cycles(batch):
        return tpusim.run("mlp", batch=batch)["total"]["cycles"]

    batches = range(1, 400, 13)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(cycles, batches)) == [cycles(batch) for batch in batches]


def test_ctrl_c_ends_a_run_of_hours_and_the_next_one_works():
    before = tpusim.run("mlp")["total"]["cycles"]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        tpusim.run("matmul:65536x65536x16384", set={"mxu.model": "clocked"})
    signal.signal(signal.SIGINT, handler)
    assert tpusim.run("mlp")["total"]["cycles"] == before


def test_the_modules_import_one_way():
    root, imports = Path(tpusim.__file__).parent, {}
    for file in root.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                named = file.parents[node.level - 1] / (node.module or "").replace(".", "/")
                paths = [named, *(named / each.name for each in node.names)]
                imports.setdefault(file, set()).update(each.with_suffix(".py") for each in paths)
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index(root / "_workload.py") < order.index(root / "_commands.py")


def test_importing_it_imports_no_framework():
    check = "import sys, tpusim; assert not {'jax', 'torch', 'keras', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("dataflow", ["ws", "os", "is"])
@pytest.mark.parametrize(
    ("chip", "precision", "passes"),
    [
        ("tpu-v3", "bfloat16", "default"),
        ("tpu-v3", "float16", "default"),
        ("tpu-v3", "float32", "high"),
        ("tpu-v3", "float32", "highest"),
        ("tpu-v3", "int8", "default"),
        ("tpu-v5e", "int8", "default"),
        ("tpu-v5e", "fp8", "default"),
        ("tpu-v4", "bfloat16", "default"),
        ("example-fp16-8x", "float16", "default"),
    ],
)
@pytest.mark.parametrize(("m", "n", "k"), [(37, 50, 1100), (300, 3, 45)])
def test_matmul_gives_the_bits_of_the_clocked_grids(
    tmp_path, chip, precision, passes, dataflow, m, n, k
):
    random = np.random.default_rng(1)
    if precision == "int8":
        a, b = (random.integers(-128, 128, shape, dtype=np.int8) for shape in ((m, k), (k, n)))
    else:
        a, b = (random.standard_normal(shape, dtype=np.float32) for shape in ((m, k), (k, n)))
        a[0, 1], a[1, 2], a[2, 3] = np.inf, np.nan, 1e-40
    files = [tmp_path / f"{name}.npy" for name in "abc"]
    np.save(files[0], a)
    np.save(files[1], b)
    keys = {"mxu.rows": 20, "mxu.cols": 16, "mxu.dataflow": dataflow, "mxu.load_rate": 1}
    words = [f"--set={key}={value}" for key, value in keys.items()]
    words += ["-c", chip, "--precision", precision, "--matmul-precision", passes]
    clocked = program("matmul", *files[:2], "-o", files[2], *words)
    assert clocked.returncode == 0, clocked.stderr
    sums = tpusim.matmul(a, b, chip=chip, set=keys, precision=precision, matmul_precision=passes)
    assert sums.dtype == np.load(files[2]).dtype
    assert np.array_equal(sums.view(np.uint32), np.load(files[2]).view(np.uint32))


def test_matmul_rounds_to_bfloat16_and_refuses_what_is_no_product():
    # 257 needs nine bits, and bfloat16 has eight.
    assert tpusim.matmul([[257.0, 1.0]], [[1.0], [2.0]]).tolist() == [[258.0]]
    for a, b in (([[1.0, 2.0]], [[1.0]]), ([1.0], [[1.0]]), ([["a"]], [[1.0]]), ([[300]], [[1]])):
        with pytest.raises(tpusim.Error):
            tpusim.matmul(a, b)


def test_save_leaves_a_read_only_file(tmp_path):
    path = tmp_path / "m.mlir"
    path.touch(0o444)
    with pytest.raises(tpusim.Error, match="read-only"):
        tpusim.Workload.of("m.mlir", b"new").save(path)


def test_remat_false_forbids_recomputation():
    job = {"train": True, "batch": 64, "set": {"hbm.capacity": "2GiB"}}
    assert tpusim.run("resnet50", **job)["memory"]["fits"]
    with pytest.warns(UserWarning, match="as if it fitted"):
        assert not tpusim.run("resnet50", remat=False, **job)["memory"]["fits"]
    assert tpusim.run("mlp", remat=False)["memory"]["fits"]


def test_a_server_under_load_takes_a_trace_and_has_a_page(tmp_path):
    trace = tmp_path / "requests.csv"
    trace.write_text("arrived_at,num_prefill_tokens,num_decode_tokens\n0,100,8\n1,20,4\n")
    served = tpusim.serving("gpt2", requests=trace, max_first_token="1s", output=tmp_path / "out")
    assert served["serving"]["prompt"] == 60
    assert served["serving"]["max_rate"] > 1
    assert "Time to the first token" in served._repr_html_()
