"use strict";
const AT_ONCE = 12;

function filterCases(section) {
  const form = section.querySelector("form");
  const search = form.querySelector("input");
  const more = section.querySelector("#more");
  const cases = [...section.querySelectorAll(".case")].map((element) => ({
    element,
    text: element.textContent.toLowerCase(),
    panels: [...element.querySelectorAll(".panel")].map((panel) => [panel, JSON.parse(panel.dataset.facets)]),
  }));
  let most = AT_ONCE;

  function update() {
    const chosen = [...form.querySelectorAll("select")].filter((select) => select.value);
    const kept = cases.filter(({ element, text, panels }) => {
      element.hidden = true;
      for (const [panel, facets] of panels) {
        panel.hidden = !chosen.every((select) => facets[select.name].includes(select.value));
      }
      return text.includes(search.value.toLowerCase()) && panels.some(([panel]) => !panel.hidden);
    });
    for (const { element } of kept.slice(0, most)) element.hidden = false;
    more.hidden = kept.length <= most;
    const shown = more.hidden ? "" : `; the first ${most} are listed`;
    section.querySelector("#count").textContent = `Matching: ${kept.length} of the ${cases.length} here${shown}.`;
    return kept;
  }

  function restart() {
    most = AT_ONCE;
    const [first] = update();
    if (first) first.element.open = true;
  }

  form.hidden = false;
  form.addEventListener("input", restart);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    most += 4 * AT_ONCE;
    update();
  });
  restart();
}

document.querySelectorAll("#cases").forEach(filterCases);

// Paper cannot be clicked, so folded tables open for printing.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details.table:not([open])");
  for (const table of folded) table.open = true;
  addEventListener("afterprint", () => folded.forEach((table) => (table.open = false)), { once: true });
});
