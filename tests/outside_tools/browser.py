"""Headless Chromium, with the few moves that the tests of the page need."""

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement

FLAGS = "--headless --no-sandbox --disable-dev-shm-usage --disable-background-networking"
IS_ON_TOP = """
const box = arguments[0].getBoundingClientRect();
const corners = [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]];
return corners.every(([x, y]) => arguments[0].parentNode.contains(document.elementFromPoint(x, y)));
"""


class Browser(webdriver.Chrome):
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        for flag in FLAGS.split():
            options.add_argument(flag)
        super().__init__(service=Service("/usr/bin/chromedriver"), options=options)
        self.set_window_size(1300, 900)

    def find(self, selector: str) -> list[WebElement]:
        return self.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)"
        return self.execute_script(script, selector)

    def search(self, words: str) -> None:
        self.find("#filter")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, words)

    def press(self, key: str) -> None:
        ActionChains(self).send_keys(key).perform()

    def shows(self, selector: str) -> bool:
        """Whether the first such element is in view."""
        return self.execute_script(IS_ON_TOP, self.find(selector)[0])
