"""cpython.py MODULE [+ID]... [-PATTERN]...: runs one of CPython's test modules, or only the tests named.

It prints a JSON object with each test's outcome and traceback. The tests mostly sleep, so their
classes are shared out among several processes.
"""
import fnmatch, importlib, json, os, subprocess, sys, tempfile, unittest
from test import support

WORKERS = 4


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.by_test = {}

    def note(self, test, outcome, detail=""):
        # A subtest counts as its test, and the first trouble stands.
        name = getattr(test, "test_case", test).id().removeprefix("test.")
        if self.by_test.get(name, ("passed",))[0] == "passed":
            self.by_test[name] = (outcome, detail)

    def addSuccess(self, test):
        self.note(test, "passed")

    def addSkip(self, test, reason):
        self.note(test, "skipped", reason)

    def addError(self, test, error):
        self.note(test, "failed", self._exc_info_to_string(error, test))

    addFailure = addExpectedFailure = addError
    addUnexpectedSuccess = addSuccess

    def addSubTest(self, test, subtest, error):
        if error:
            self.addError(test, error)


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def work(worker, module, filters):
    # No test that needs the internet, a display or much time.
    support.use_resources, support.verbose = [], 0
    named = [word[1:] for word in filters if word[0] == "+"]
    left_out = [word[1:] for word in filters if word[0] == "-"]

    def is_wanted(test):
        name = test.id().removeprefix("test.")
        return (name in named or not named) and not any(fnmatch.fnmatchcase(name, it) for it in left_out)

    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(f"test.{module}"))
    tests = list(filter(is_wanted, flatten(suite)))
    classes = list(dict.fromkeys(map(type, tests)))[worker::WORKERS]
    outcomes, report = Outcomes(), os.path.abspath("../outcomes.json")
    unittest.TestSuite(test for test in tests if type(test) in classes).run(outcomes)
    with open(report, "w") as file:
        json.dump(outcomes.by_test, file)


def main():
    started, outcomes = [], {}
    for worker in range(WORKERS):
        home = tempfile.mkdtemp(dir=os.getcwd())
        os.mkdir(f"{home}/cwd")
        command = [sys.executable, "-B", os.path.abspath(__file__), str(worker), *sys.argv[1:]]
        started.append((home, subprocess.Popen(command, cwd=f"{home}/cwd", stdout=sys.stderr)))
    for home, process in started:
        process.wait()
        with open(f"{home}/outcomes.json") as file:
            outcomes |= json.load(file)
    json.dump(outcomes, sys.stdout)


if __name__ == "__main__":
    work(int(sys.argv[1]), sys.argv[2], sys.argv[3:]) if sys.argv[1].isdigit() else main()
