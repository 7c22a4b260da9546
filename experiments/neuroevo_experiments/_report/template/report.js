
"use strict";
// The figures are plain SVG. This only fades, hides and reads off what they already hold.
(() => {
  const MOST_LINES = 8;
  const singled = new Set();
  const hidden = new Set();
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const looks = new Map(all(".legend li").map((item) => [item.dataset.key, {
    name: item.querySelector("span").textContent,
    colour: item.querySelector("path").getAttribute("stroke"),
  }]));
  const readout = Object.assign(document.createElement("output"), { className: "readout", hidden: true });

  function shape(tag, attributes) {
    const element = document.createElementNS(document.querySelector("svg").namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }

  function scale({ limits, ends, log }) {
    const [low, high] = log ? limits.map(Math.log) : limits;
    const [first, last] = ends;
    const keep = (place) => Math.min(Math.max(place, Math.min(...ends)), Math.max(...ends));
    return {
      place: (value) => keep(first + ((log ? Math.log(Math.max(value, 0)) : value) - low) / (high - low) * (last - first)),
      value(place) {
        const linear = low + (keep(place) - first) / (last - first) * (high - low);
        return log ? Math.exp(linear) : linear;
      },
    };
  }

  const written = (value) => value === null ? "not finite"
    : Math.abs(value) >= 1000 ? Math.round(value).toLocaleString("en") : String(+value.toPrecision(4));

  class Panel {
    constructor(script) {
      this.data = JSON.parse(script.textContent);
      this.svg = script.previousElementSibling;
      [this.x, this.y] = [scale(this.data.x), scale(this.data.y)];
      [this.bands, this.cursor] = [shape("g", { class: "bands" }), shape("g", { class: "cursor" })];
      this.svg.append(this.bands, this.cursor);
      this.svg.setAttribute("tabindex", 0);
      this.at = { x: this.data.x.ends[1], y: this.data.y.ends[0] };
      this.svg.addEventListener("pointermove", (event) => this.point(event));
      this.svg.addEventListener("click", (event) => this.click(event));
      this.svg.addEventListener("keydown", (event) => this.key(event));
      this.svg.addEventListener("blur", () => this.leave());
      this.svg.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.leave());
    }

    // Each curve's last point at or before the cursor, the nearest curve first.
    readings() {
      const x = this.x.value(this.at.x + 0.5);
      const found = Object.entries(this.data.curves).flatMap(([key, columns]) => {
        const index = columns[0].findLastIndex((value) => value <= x);
        if (index < 0 || hidden.has(key)) return [];
        const [at, y, low, high] = columns.map((column) => column[index]);
        const gap = y === null ? Infinity : Math.abs(this.y.place(y) - this.at.y);
        return [{ key, at: this.data.steps ? this.x.value(this.at.x) : at, y, low, high, gap }];
      });
      return found.sort((a, b) => a.gap - b.gap || 0);
    }

    point(event) {
      this.at = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
      this.show();
    }

    click(event) {
      this.point(event);
      const near = this.readings().filter(({ gap }) => gap < 6);
      const nearest = near.find(({ key, gap }) => singled.has(key) && gap < 2) ?? near[0];
      if (nearest) toggle(singled, nearest.key);
      this.show();
    }

    key(event) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const [left, right] = this.data.x.ends;
      this.at = { x: this.x.place(this.x.value(this.at.x + step * (right - left) / 50)), y: this.at.y };
      this.show();
    }

    show() {
      const every = this.readings();
      const chosen = every.filter(({ key }) => singled.has(key));
      const shown = (chosen.length ? chosen : every).slice(0, MOST_LINES).sort((a, b) => b.y - a.y);
      if (!shown.length) return this.leave();
      const x = this.x.place(this.x.value(this.at.x));
      const [bottom, top] = this.data.y.ends;
      this.cursor.replaceChildren(shape("path", { d: `M${x} ${top}V${bottom}`, stroke: "#888", "stroke-width": 0.5 }));
      readout.replaceChildren(`${this.data.y.name}, by ${this.data.x.name.toLowerCase()}`);
      for (const { key, at, y, low, high } of shown) {
        const { name, colour } = looks.get(key);
        const band = low === undefined || low === high ? "" : ` (${written(low)} to ${written(high)})`;
        const line = readout.appendChild(document.createElement("div"));
        line.textContent = `${name}: ${written(y)}${band} at ${written(at)}`;
        line.style.borderColor = colour;
        if (y !== null) this.cursor.append(shape("circle", { cx: this.x.place(at), cy: this.y.place(y), r: 2, fill: colour }));
      }
      this.placeReadout(x);
    }

    // Below the panel where there is room, so that it covers no curve.
    placeReadout(x) {
      readout.hidden = false;
      readout.style.left = 0;
      const box = this.svg.getBoundingClientRect();
      const { offsetWidth: width, offsetHeight: height } = readout;
      const middle = new DOMPoint(x, 0).matrixTransform(this.svg.getScreenCTM()).x;
      readout.style.left = `${Math.max(0, Math.min(middle - width / 2, document.documentElement.clientWidth - width))}px`;
      readout.style.top = `${box.bottom + height < innerHeight ? box.bottom : Math.max(0, box.top - height)}px`;
    }

    leave() {
      this.cursor.replaceChildren();
      readout.hidden = true;
    }

    // A faint curve has no band in the figure, so those of the singled ones are drawn here.
    drawBands() {
      const keys = [...singled].filter((key) => !hidden.has(key) && this.data.curves[key]?.length > 2);
      this.bands.replaceChildren(...keys.map((key) => {
        const [xs, , lows, highs] = this.data.curves[key];
        const edge = (ys) => xs.flatMap((x, k) => ys[k] === null ? [] : [`${this.x.place(x)},${this.y.place(ys[k])}`]);
        const points = [...edge(lows), ...edge(highs).reverse()].join(" ");
        return shape("polygon", { points, fill: looks.get(key).colour, opacity: 0.18 });
      }));
    }
  }

  function toggle(set, key) {
    if (!set.delete(key)) set.add(key);
    refresh();
  }

  function refresh() {
    for (const figure of all("figure")) {
      const marks = all("[data-series]", figure);
      for (const mark of marks) {
        mark.classList.toggle("singled", singled.has(mark.dataset.series));
        mark.classList.toggle("hidden", hidden.has(mark.dataset.series));
      }
      figure.classList.toggle("singling", marks.some((mark) => mark.matches(".singled:not(.hidden)")));
    }
    for (const item of all(".legend li")) {
      item.querySelector("button").setAttribute("aria-pressed", singled.has(item.dataset.key));
      item.querySelector("input").checked = !hidden.has(item.dataset.key);
    }
    for (const panel of panels) panel.drawBands();
  }

  const panels = all(".panel script").map((script) => new Panel(script));
  for (const item of all(".legend li")) {
    item.querySelector("button").addEventListener("click", () => toggle(singled, item.dataset.key));
    item.querySelector("input").addEventListener("change", () => toggle(hidden, item.dataset.key));
  }
  for (const button of all(".reset")) {
    button.addEventListener("click", () => { singled.clear(); hidden.clear(); refresh(); });
  }
  addEventListener("scroll", () => { readout.hidden = true; });
  addEventListener("beforeprint", () => all("details").forEach((details) => { details.open = true; }));
  document.body.append(readout);
  document.documentElement.classList.add("scripted");
})();
