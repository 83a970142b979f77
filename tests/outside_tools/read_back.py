"""Reads t.xml, t.sarif and t.md with parsers that share no code with hpcdiag."""

import json
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlparse

import sarif_om as om
from junitparser import JUnitXml

(suite,) = JUnitXml.fromfile("t.xml")
failures = [result for case in suite for result in case.result]
assert (suite.tests, suite.failures, len(list(suite)), len(failures)) == (34, 32, 34, 32)
(with_markup,) = [failure for failure in failures if failure.type == "missing-library"]
assert "<img src=x onerror=alert(1)></script>]]>" in with_markup.text

# The classes are generated from the SARIF schema, and refuse unknown and missing properties.
CLASSES = {
    "runs": om.Run,
    "tool": om.Tool,
    "driver": om.ToolComponent,
    "rules": om.ReportingDescriptor,
    "shortDescription": om.MultiformatMessageString,
    "invocations": om.Invocation,
    "toolExecutionNotifications": om.Notification,
    "results": om.Result,
    "message": om.Message,
    "location": om.Location,
    "locations": om.Location,
    "relatedLocations": om.Location,
    "logicalLocations": om.LogicalLocation,
    "physicalLocation": om.PhysicalLocation,
    "artifactLocation": om.ArtifactLocation,
    "region": om.Region,
    "stacks": om.Stack,
    "frames": om.StackFrame,
}


def build(kind, value):
    if kind is None:
        return value
    if isinstance(value, list):
        return [build(kind, item) for item in value]
    names = {field.metadata["schema_property_name"]: field.name for field in kind.__attrs_attrs__}
    return kind(**{names[key]: build(CLASSES.get(key), item) for key, item in value.items()})


log = build(om.SarifLog, json.loads(Path("t.sarif").read_text()))
(run,) = log.runs
assert log.version == "2.1.0"
assert sorted(result.occurrence_count for result in run.results) == [1, 1, 10, 10, 10]
assert {result.rule_id for result in run.results} == {rule.id for rule in run.tool.driver.rules}
places = [result.locations[0].physical_location for result in run.results]
paths = [unquote(urlparse(place.artifact_location.uri).path) for place in places]
assert all(place.region.start_line > 0 for place in places)
assert "runs/<i>a|`b\n::error::c.out" in paths
assert sum(path.endswith("/src/solver.c") for path in paths) == 2

cmark = ["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "t.md"]
page = subprocess.check_output(cmark, text=True)
assert page.count("<tr>") == 6 and page.count("<td><code>") == 5
assert "&lt;img src=x" in page
assert not any(tag in page for tag in ["<img", "<b>", "<i>", "<a ", "</script"]), page
