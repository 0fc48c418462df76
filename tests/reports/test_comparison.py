"""What a comparison hands to people and to CI: its page, summary, JUnit file, assertion and Action."""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml
from markdown_it import MarkdownIt
from PIL import Image

from adequacy import compare
from adequacy.reports import ci

ROOT = Path(__file__).parents[2]
ODD = "<b>*cat*</b> | [a](b) `c` _d_ &amp; ~~e~~ \\"
LABELS = np.array([ODD, "dog", "fox"] * 100)
WORSE = np.where((np.arange(300) < 150) & (LABELS == ODD), "fox", LABELS)  # half of the first class


def write_tables(folder, **columns):
    for name, answers in (("old", LABELS), ("new", WORSE)):
        table = pd.DataFrame({"label": LABELS, "prediction": answers, **columns})
        table.to_csv(folder / f"{name}.csv", index=False)


def cells_of(markup):
    return [html.unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", markup)]


def test_the_page_leads_with_what_changed_and_shows_where(adequacy, tmp_path):
    write_tables(tmp_path, text=[f"<i>text {row}" for row in range(300)])
    assert adequacy("compare", "old.csv", "new.csv", "--out", "out").status == 1
    page = Path("out/comparison.html").read_text()
    leading, _, rest = page.partition("<details>")
    assert "100.0% → 50.0%" in leading and "class dog" not in leading and "class dog" in rest
    [total, cat], zero = map(float, re.findall(r'cx="([\d.]+)%"', leading)), 98
    assert (zero - cat) / (zero - total) == pytest.approx(3, rel=0.01)  # -50 and -16.7 points, to scale
    assert cells_of(rest)[:7] == [ODD, "fox", "50", "0", "<i>text 0", ODD, "fox"]


def test_the_page_shows_the_pictures_that_can_be_read(adequacy, tmp_path):
    write_tables(tmp_path, path=[f"{row}.png" for row in range(300)])
    Image.new("RGB", (300, 200)).save("0.png")
    Path("3.png").write_text("damaged")
    assert adequacy("compare", "old.csv", "new.csv", "--out", "out").status == 1
    assert Path("out/comparison.html").read_text().count("<img") == 1


@pytest.mark.parametrize(("new", "failed"), [("new.csv", ["verdict", f"class {ODD}"]), ("old.csv", [])])
def test_summary_and_junit_give_the_verdict_with_names_as_text(adequacy, tmp_path, new, failed):
    write_tables(tmp_path)
    result = adequacy("compare", "old.csv", new, "--out", "out")
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == failed
    assert (suite.get("failures"), result.status) == (str(len(failed)), bool(failed))
    shown = MarkdownIt().enable(["table", "strikethrough"]).render(Path("out/summary.md").read_text())
    assert f"<strong>{result.out.splitlines()[0]}</strong>" in shown
    assert cells_of(shown)[:1] == failed[1:]


def test_a_summary_is_short_and_calls_nobody():
    lines = ["@team", "- #12 at www.example.org", "1. a\n# b", "x" * 10_000]
    summary = ci.summary("title", lines, pd.DataFrame({"part": range(1000)}))
    assert len(summary) < 1000 and "985 more" in summary
    assert not re.search(r"@team|#12|www\.", summary)
    assert set(re.findall(r"<(\w+)", MarkdownIt().render(summary))) == {"h3", "p", "strong", "ul", "li"}


def test_the_assertion_fails_with_the_sentences():
    compare(LABELS, LABELS, LABELS).assert_not_worse()
    with pytest.raises(AssertionError, match=r"^Worse: accuracy fell by 17 points.*\nOn 300 inputs"):
        compare(LABELS, LABELS, WORSE).assert_not_worse()


@pytest.mark.parametrize(
    ("inputs", "status", "said"),
    [
        ({"options": "--level=0.01\n\n  --not-retrained\n"}, 1, "**Worse: accuracy fell"),
        ({"metric": "$(touch run)", "reseeds": "; touch run\n"}, 2, "could not compare"),
    ],
)
def test_the_action_writes_the_jobs_summary_and_runs_no_input(tmp_path, inputs, status, said):
    """The step that installs is run by .ci/run."""
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    assert not any("${{" in step["run"] for step in action["runs"]["steps"])
    write_tables(tmp_path)
    odd_name = (tmp_path / "new.csv").rename(tmp_path / "-a $(touch run) `touch run`.csv").name
    given = {name: each.get("default", "") for name, each in action["inputs"].items()}
    given |= {"old": "old.csv", "new": odd_name, **inputs}
    step = action["runs"]["steps"][-1]
    variables = {name: given[re.fullmatch(r"\${{ inputs\.(\w+) }}", v)[1]] for name, v in step["env"].items()}
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "job.md")}
    runner["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | runner | variables, capture_output=True)
    assert done.returncode == status, done.stdout
    assert said in (tmp_path / "job.md").read_text() and not (tmp_path / "run").exists()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_workflow_and_the_action(tmp_path):
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    example = (ROOT / "examples/workflow.yml").read_text()
    assert example.partition("\n")[2] in (ROOT / "docs/ci.md").read_text()
    (workflows / "model.yml").write_text(
        example.replace("OWNER/adequacy@main", "./")
    )  # so that it is checked
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
