import base64
import re
from xml.etree import ElementTree

import matplotlib
import pandas as pd
from PIL import Image

from eartune.search.report.exports import latex
from eartune.search.report.figures import heat_map, new_figure, rendered
from eartune.search.report.page import Facts, Note, Page, Plot, Section, Table

NASTY = "<b>$\\oops$ & 5%_#"


def matrix(names):
    titles = {"row_title": NASTY, "column_title": "predicted", "scale_title": "share"}
    return heat_map([[0.75, 0.25], [float("nan"), 1]], names, names, **titles)


def drawn_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_users_text_stays_text_on_the_page_and_in_its_figures():
    frame = pd.DataFrame({NASTY: [NASTY]})
    blocks = [NASTY, Note(NASTY), Facts({NASTY: NASTY}), Table("t", frame, NASTY)]
    blocks.append(Plot("p", matrix([NASTY, "怒り"]), NASTY))
    html = Page(NASTY, [Section(NASTY, blocks)], NASTY).html()
    assert "<b>" not in html and "&lt;b&gt;$\\oops$ &amp; 5%_#" in html
    texts = drawn_texts(base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', html)[1]))
    assert texts.count(NASTY) == 3 and {"怒り", "0.75"} <= set(texts) and "nan" not in texts


def test_a_log_axis_has_plain_numbers_and_no_setting_is_left_changed():
    before = {key: matplotlib.rcParams[key] for key in ("pdf.fonttype", "svg.fonttype")}
    figure, axes = new_figure()
    axes.semilogx([0.0001, 0.1], [0, 1])
    assert {"0.001", "0.01"} <= set(drawn_texts(rendered(figure, "svg")))
    assert before == {key: matplotlib.rcParams[key] for key in before}


def test_latex_escapes_what_it_would_otherwise_run():
    frame = pd.DataFrame({"class": ["[a]\n\\input{x} 5%_&"], "n": [3], "UAR": [2 / 3]})
    lines = latex(frame).splitlines()
    assert lines[0] == r"\begin{tabular}{lrr}"
    assert lines[4] == r"{[}a{]} \textbackslash{}input\{x\} 5\%\_\& & 3 & 0.667 \\"


def test_exports_hold_every_row_and_fonts_that_publishers_accept(tmp_path):
    frame = pd.DataFrame({"name": ["=1+1", "b", "c"], "score": [1 / 3, 0.5, 1]})
    blocks = [Table("a.b", frame, shown=1), Plot("m", matrix(["x", "y"]))]
    page = Page("Title", [Section("One", blocks)])
    assert [path.name for path in page.export(tmp_path)] == ["a.b.csv", "a.b.tex", "m.png", "m.pdf"]
    assert "The first 1 of 3 rows" in page.html() and "0.500" not in page.html()
    saved = pd.read_csv(tmp_path / "a.b.csv")
    assert list(saved["score"]) == [1 / 3, 0.5, 1] and saved["name"][0] == "'=1+1"
    assert round(Image.open(tmp_path / "m.png").info["dpi"][0]) == 300
    pdf = (tmp_path / "m.pdf").read_bytes()
    assert b"/CIDFontType2" in pdf and b"/Type3" not in pdf


def test_a_narrow_log_axis_has_a_few_numbers_within_it():
    figure, axes = new_figure()
    axes.semilogx([0.0012, 0.009], [100, 200])
    ticks = [float(text) for text in drawn_texts(rendered(figure, "svg"))]
    assert sum(0.0012 < tick < 0.009 for tick in ticks) == sum(tick < 1 for tick in ticks) == 3
