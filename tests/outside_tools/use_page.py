"""Opens t.html, the page of ten thousand jobs, and uses it as a reader would."""

from pathlib import Path

from browser import Browser

with Browser() as browser:
    find, texts, search = browser.find, browser.texts, browser.search
    browser.get(Path("t.html").resolve().as_uri())
    assert texts("h1") == ["9998 of 10000 jobs failed, from 5 bugs"]
    assert texts(".count") == ["3332", "3332", "3332", "1", "1", "2"]

    find(".bug")[1].click()
    find(".jobs .more")[0].click()
    assert len(find(".job")) == 205
    find(".job")[7].click()
    assert texts(".source")[0] == texts(".job")[7]

    search("slurm-1002.out")
    assert any("Exited with exit code 1" in line for line in texts(".cited"))
    assert any("FATAL: density" in line for line in texts(".row"))

    search("mpi-hang")
    assert texts("svg .fault .members") == ["rank 2"]

    search("missing-library")
    assert "<img src=x" in texts(".cited")[0]
    assert not find("img, main i")

    search("nothing like it")
    assert texts("main") == ["No job matches."]
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []
