"""Real processes and a real Dask cluster, some of them killed. All data are simulated."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import jagsflow as jf
from jagsflow.cli import main


class Deadly:
    """A row label that kills the worker which receives it."""

    def __reduce__(self):
        return signal.raise_signal, (signal.SIGKILL,)


@pytest.fixture(scope="module")
def expected(fit_each, simulate):
    return fit_each("conc ~ 1", simulate(8)).table()


def test_threads_give_the_same_table(fit_each, simulate, expected):
    with ThreadPoolExecutor(3) as threads:
        found = fit_each("conc ~ 1", simulate(8), executor=threads).table()
    assert_frame_equal(found, expected, check_exact=True)


def test_a_script_needs_no_main_guard_and_shows_one_bar(simulate, expected, tmp_path):
    simulate(8).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "script.py").write_text(
        "import jagsflow as jf, pandas as pd\n"
        "data = pd.read_csv('data.csv')\n"
        "fits = jf.fit_each('conc ~ 1', data, by='site', seed=1, progress=True)\n"
        "print(fits.table().to_csv(), end='')\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout == expected.to_csv()
    assert "0/8" in done.stderr and "Sampling" not in done.stderr


def test_a_group_that_always_kills_its_worker_fails_alone(fit_each, simulate, expected):
    data = simulate(8).rename(index={150: Deadly()})
    with pytest.warns(jf.JagsflowWarning, match="1 of 8 groups"):
        fits = fit_each("conc ~ 1", data, executor=None, cores=1)
    assert "No worker finished this group (TerminatedWorkerError" in fits.failures["s07"]
    assert_frame_equal(fits.table()[:7], expected[:7], check_exact=True)


def test_an_executor_that_stops_keeps_what_was_finished(fit_each, simulate, expected):
    class StopsEarly(ThreadPoolExecutor):
        def submit(self, *task):
            future = super().submit(*task)
            self.shutdown()
            return future

    with pytest.warns(jf.JagsflowWarning, match="7 of 8 groups"):
        fits = fit_each("conc ~ 1", simulate(8), executor=StopsEarly(1))
    assert_frame_equal(fits.table()[:1], expected[:1], check_exact=True)
    assert "after shutdown" in fits.failures["s01"]


def test_a_dask_cluster(fit_each, simulate, expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    data = simulate(8)
    data.to_csv(tmp_path / "data.csv", index=False)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        command = ["fit", str(tmp_path / "data.csv"), "conc ~ 1", "--by", "site", "--seed", "1"]
        printed = CliRunner().invoke(main, [*command, "--scheduler", cluster.scheduler_address])
        assert printed.exit_code == 0 and "8 groups: 8 ok" in printed.stdout
        assert cluster.scheduler.n_tasks > 0

        # Dask sends the same task to the next worker, and gives up on it after this many deaths.
        cluster.scheduler.allowed_failures = 0
        mark = tmp_path / "killed"

        class KillOne(distributed.WorkerPlugin):
            def transition(self, key, start, finish, **_):
                if finish == "executing" and not mark.exists():
                    mark.touch()
                    signal.raise_signal(signal.SIGKILL)

        client.register_plugin(KillOne())
        fits = fit_each("conc ~ 1", data, executor=client)
        assert mark.exists() and fits["s03"].converged
        assert_frame_equal(fits.table(), expected, check_exact=True)

    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
        pytest.importorskip("dask").config.set(
            {"distributed.scheduler.no-workers-timeout": "0.1s"}
        ),
        pytest.warns(jf.JagsflowWarning, match="8 of 8 groups"),
    ):
        assert "no Dask worker" in fit_each("conc ~ 1", data, executor=client).failures["s07"]
