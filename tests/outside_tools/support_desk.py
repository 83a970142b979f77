"""Makes the page of a varied night, and goes through it as a support engineer would."""

import os
import subprocess
import unittest
from pathlib import Path

from browser import Browser
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

SEGFAULT = "Program received signal SIGSEGV, Segmentation fault.\n"
TRACEBACK = """\
2024-05-07 21:02:19,120 step   1   ok
Traceback (most recent call last):
  File "fit.py", line 9, in <module>
    rate  = total / count
            ~~~~~~^~~~~~~
ZeroDivisionError: division by zero
"""


def frames(names: list[str]) -> str:
    return "".join(f"#{at}  0x{4096 + at:x} in {name} ()\n" for at, name in enumerate(names))


def exited(complaint: str, host: str) -> str:
    return f"{complaint}\nsrun: error: {host}: task 0: Exited with exit code 1\n"


def night() -> dict[str, str]:
    hosts = ["node1"] * 9 + ["node10", "node12", "node12"]
    logs = {f"slurm-{70 + n}.out": exited("ERROR: bad sum", host) for n, host in enumerate(hosts)}
    logs |= {f"own{n}.out": SEGFAULT + frames([f"part{n}", "main"]) for n in range(130)}
    logs |= {f"common{n}.out": SEGFAULT + frames(["copy", "main"]) for n in range(100)}
    logs["killed.err"] = "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.\n"
    logs["killed.out"] = "step 1\n"
    logs["stopped.out"] = "step 1\nwriting tile 12\n"
    logs["fit.out"] = TRACEBACK
    logs["long.out"] = "cell " * 300 + "CUDA out of memory. Tried to allocate 2 GiB\n"
    logs["deep.out"] = SEGFAULT + frames([f"std::step{n}" for n in range(60)] + ["far", "main"])
    for rank in range(64):
        name = "ocean::dynamics::BarotropicSolverWithSplitExplicitStepping::stage"
        waits = ["PMPI_Allreduce"] if rank != 37 else ["read", "load_forcing"]
        depth = 6 if rank == 37 else rank % 7
        calls = [*waits, *(f"{name}{n}" for n in reversed(range(depth + 1))), "main"]
        helper = f"\nThread 2 (LWP {2000 + rank}):\n" + frames(["write_tiles"]) * (rank == 37)
        logs[f"hang/rank{rank}.txt"] = f"{helper}\nThread 1 (LWP {1000 + rank}):\n{frames(calls)}"
    return logs


class Page(unittest.TestCase):
    browser: Browser
    address = Path("desk.html").resolve().as_uri()

    @classmethod
    def setUpClass(cls) -> None:
        Path("desk/hang").mkdir(parents=True)
        for name, text in night().items():
            Path("desk", name).write_text(text)
        triage = [os.environ["HPCDIAG"], "triage", "desk", "--fail-on=never", "-o", "desk.html"]
        subprocess.run(triage, check=True)
        cls.browser = cls.enterClassContext(Browser())

    def setUp(self) -> None:
        self.open(self.address)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.get_log("browser"), [])

    def open(self, address: str) -> None:
        self.browser.get("about:blank")
        self.browser.get(address)

    def place(self) -> list[str]:
        return self.browser.texts("h2, #matches, .job[aria-current=true]")

    def wait_for(self, place: list[str]) -> None:
        WebDriverWait(self.browser, 20).until(lambda _: self.place() == place)

    def test_the_address_leads_to_the_same_job_and_filter(self) -> None:
        self.browser.search("bad sum")
        self.browser.find(".job")[1].click()
        place = self.place()
        self.open(self.browser.current_url)
        self.assertEqual(self.place(), place)
        self.assertEqual(place[2], "desk/slurm-71.out")

    def test_back_leads_to_the_bug_before(self) -> None:
        self.browser.find(".bug")[1].click()
        place = self.place()
        self.browser.find(".bug")[2].click()
        self.assertNotEqual(self.place(), place)
        self.browser.back()
        self.wait_for(place)

    def test_a_pasted_link_brings_its_bug_into_view(self) -> None:
        self.browser.find("nav .more")[0].click()
        self.browser.find(".bug")[120].click()
        place, link = self.place(), self.browser.current_url
        self.open(self.address)
        self.browser.get(link)
        self.wait_for(place)
        self.assertTrue(self.browser.shows(".bug[aria-current=true] b"))

    def test_all_threads_are_headed_by_thread_and_rank(self) -> None:
        self.browser.search("hang/")
        while more := self.browser.find(".source .more"):
            more[0].click()
        threads = self.browser.texts(".thread")
        self.assertEqual(len(threads), 65)
        self.assertEqual(threads[:2], [f"Thread {id}, rank 37, pid 1037" for id in (1037, 2037)])

    def test_a_narrow_window_shows_the_detail(self) -> None:
        self.addCleanup(self.browser.set_window_size, 1300, 900)
        self.browser.set_window_size(700, 800)
        self.browser.find(".bug")[30].click()
        self.assertTrue(self.browser.shows("h2"))

    def test_a_deep_frame_and_the_end_of_a_long_line_are_shown(self) -> None:
        self.browser.search("deep.out")
        self.assertEqual(self.browser.texts(".blamed"), ["#60far"])
        self.browser.search("long.out")
        self.assertIn("Tried to allocate 2 GiB", self.browser.texts(".cited")[0])

    def test_the_odd_rank_of_a_wide_tree_is_in_view(self) -> None:
        self.browser.search("hang/")
        self.assertEqual(self.browser.texts(".fault .members"), ["rank 37"])
        self.assertTrue(self.browser.shows(".fault .members"))

    def test_a_sick_host_leads_to_the_jobs_that_were_counted(self) -> None:
        self.assertIn("node1 had 9 of", self.browser.texts(".sick")[0])
        self.browser.find(".sick")[0].click()
        self.assertEqual(self.browser.texts(".count"), ["9"])

    def test_the_filter_knows_hosts_files_ids_and_oom_and_counts(self) -> None:
        for words, count in {"node1": 9, "killed.out": 1, "slurm-72": 1, "oom": 2}.items():
            self.browser.search(words)
            self.assertEqual(self.browser.texts("#matches"), [f"{count} of 248 jobs"], words)

    def test_keys_choose_a_bug_scroll_its_detail_and_enter_it(self) -> None:
        self.browser.press(Keys.ARROW_DOWN)
        self.assertEqual(self.browser.switch_to.active_element, self.browser.find(".bug")[1])
        self.assertIn("bad sum", self.browser.texts("h2")[0])
        self.browser.press(Keys.ENTER)
        self.assertEqual(self.browser.switch_to.active_element, self.browser.find("main")[0])
        self.browser.search("deep.out")
        self.browser.find(".bug")[0].click()
        self.browser.press(Keys.PAGE_DOWN)
        self.assertGreater(self.browser.find("main")[0].get_property("scrollTop"), 100)

    def test_the_bar_has_true_proportions_and_a_legend(self) -> None:
        bar, largest = self.browser.find("#shares, #shares span:first-child")
        self.assertAlmostEqual(largest.rect["width"] / bar.rect["width"], 100 / 248, places=2)
        self.assertEqual(self.browser.texts("#legend span"), ["247 failed", "1 unclear"])

    def test_evidence_keeps_its_blanks_and_its_time_stamps(self) -> None:
        self.browser.search("fit.out")
        rows = self.browser.texts(".sheet .row :nth-child(2)")
        self.assertEqual(rows[:6], TRACEBACK.splitlines())

    def test_an_unclear_job_shows_its_last_lines(self) -> None:
        self.browser.search("stopped.out")
        self.assertIn("no sign that the job finished", self.browser.texts("h2")[0])
        self.assertEqual(self.browser.texts(".cited")[-1], "2writing tile 12")


unittest.main()
