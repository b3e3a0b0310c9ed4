"""report.html: one file, with no script and no request to the network."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from astray.report.summary import Summary


def write(path: Path, summary: Summary, protocol: str | None) -> None:
    from astray.report.figures import svg  # matplotlib is slow to import, and `verify` never draws

    environment = Environment(loader=PackageLoader("astray.report", "."), autoescape=True, undefined=StrictUndefined)
    images = [(figure.title, b64encode(svg(figure)).decode()) for figure in summary.figures]
    html = environment.get_template("page.html").render(summary=summary, images=images, protocol=protocol)
    path.write_text(html, "utf-8")
