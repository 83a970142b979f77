"""Opens t.html in headless Chromium, and uses it as a reader would."""

from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

options = webdriver.ChromeOptions()
for flag in [
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--window-size=1300,900",
]:
    options.add_argument(flag)

with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:

    def find(selector):
        return browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(selector):
        return [element.get_attribute("textContent") for element in find(selector)]

    def search(words):
        find("#filter")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, words)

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
