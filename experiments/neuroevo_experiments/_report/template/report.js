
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
    constructor(svg, data) {
      [this.svg, this.data] = [svg, data];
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
        const [xs, medians, lows, highs] = this.data.curves[key];
        // A quartile that is not finite leaves the band open at that side.
        const { steps } = this.data;
        const known = [...xs.keys()].filter((k) => (steps ? lows : medians)[k] !== null);
        const ends = (k) => steps ? [xs[k], xs[k + 1] ?? xs[k]] : [xs[k]];
        const edge = (ys, open) => known.flatMap((k) => ends(k).map((x) => `${this.x.place(x)},${this.y.place(ys[k] ?? open)}`));
        const points = [...edge(lows, -Infinity), ...edge(highs, Infinity).reverse()].join(" ");
        return shape("polygon", { points, fill: looks.get(key).colour, opacity: 0.18 });
      }));
    }
  }

  // A heat map, which reads off the cell under the pointer.
  class Cells extends Panel {
    click(event) {
      this.point(event);
    }

    key(event) {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
      if (!step) return;
      event.preventDefault();
      const { shape: sides, centroids } = this.data.archive;
      ["x", "y"].forEach((axis, k) => {
        const [first, last] = this.data[axis].ends;
        const count = centroids ? 50 : sides[k] ?? 1;
        const place = Math.floor((this.at[axis] - first) / (last - first) * count) + step[k];
        this.at[axis] = first + (Math.min(Math.max(place, 0), count - 1) + 0.5) / count * (last - first);
      });
      this.show();
    }

    // The cell's number, and its low and high end along each axis. A centroid has only one.
    cell(axes, shares) {
      const { shape: sides, centroids } = this.data.archive;
      const value = (k, share) => axes[k].limits[0] + share * (axes[k].limits[1] - axes[k].limits[0]);
      if (centroids) {
        const gaps = centroids.map((point) => Math.hypot(...point.map((x, k) => (x - value(k, shares[k])) / (value(k, 1) - value(k, 0)))));
        const nearest = gaps.reduce((best, gap, k) => gap < gaps[best] ? k : best, 0);
        return [nearest, centroids[nearest].map((x) => [x])];
      }
      const places = sides.map((count, k) => Math.min(Math.floor(shares[k] * count), count - 1));
      const number = places.reduce((sum, place, k) => sum * sides[k] + place, 0);
      return [number, places.map((place, k) => [value(k, place / sides[k]), value(k, (place + 1) / sides[k])])];
    }

    show() {
      const axes = [this.data.x, this.data.y];
      const shares = [this.at.x, this.at.y].map((at, k) => (at - axes[k].ends[0]) / (axes[k].ends[1] - axes[k].ends[0]));
      if (shares.some((share) => share < 0 || share > 1)) return this.leave();
      const [number, ends] = this.cell(axes, shares);
      const { cells, values, centroids } = this.data.archive;
      const member = cells.indexOf(number);
      const place = ends.map((own, k) => `${axes[k].name} ${centroids ? "near " : ""}${own.map((x) => written(+x.toFixed(12))).join(" to ")}`);
      readout.replaceChildren(place.join(", "));
      for (const text of member < 0 ? ["empty"] : values.map(([name, column]) => `${name}: ${written(column[member])}`)) {
        readout.appendChild(document.createElement("div")).textContent = text;
      }
      const [[left, right = left], [bottom, top = bottom]] = [ends[0].map(this.x.place), (ends[1] ?? [0, 1]).map(this.y.place)];
      const d = `M${left - 1} ${top - 1}H${right + 1}V${bottom + 1}H${left - 1}Z`;
      this.cursor.replaceChildren(shape("path", { d, fill: "none", stroke: "#D55E00", "stroke-width": 1 }));
      this.placeReadout(left);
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
      const { key } = item.dataset;
      item.classList.toggle("singled", singled.has(key));
      item.classList.toggle("unticked", hidden.has(key));
      item.querySelector("button").setAttribute("aria-pressed", singled.has(key));
      item.querySelector("input").checked = !hidden.has(key);
    }
    for (const panel of panels) panel.drawBands();
    for (const download of downloads) download.refresh();
  }

  // A figure's links, which give the figure as it is shown.
  class Download {
    constructor(figure) {
      this.figure = figure;
      [this.pdf, this.svg] = all(".downloads a", figure);
      this.whole = this.svg.getAttribute("href");
      for (const type of ["click", "contextmenu"]) {
        this.svg.addEventListener(type, () => { this.svg.href = this.isChanged ? this.shown() : this.whole; });
      }
      this.pdf.addEventListener("click", (event) => this.isChanged && this.print(event));
    }

    refresh() {
      this.isChanged = this.figure.matches(".singling, :has(.hidden)");
      this.pdf.textContent = this.isChanged ? "PDF, by printing" : "PDF";
    }

    // The figure's own file, changed as the style sheet changes the panels.
    shown() {
      const content = this.whole.slice(this.whole.indexOf(",") + 1);
      const text = /^[^,]*;base64,/.test(this.whole)
        ? new TextDecoder().decode(Uint8Array.from(atob(content), (sign) => sign.charCodeAt(0)))
        : decodeURIComponent(content);
      const root = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
      const isSingling = this.figure.matches(".singling");
      for (const mark of all("[id^=series-], [id^=featured]", root)) {
        const key = mark.id.split("-", 2).join("-");
        if (hidden.has(key) || (isSingling && /^featured|band$/.test(mark.id))) mark.remove();
        else if (isSingling && !singled.has(key)) mark.setAttribute("opacity", mark.id.endsWith("key") ? 0.5 : 0.12);
        else if (isSingling) for (const path of all("path", mark)) path.style.strokeOpacity = 1;
      }
      root.append(...all(".bands", this.figure).map((bands) => bands.cloneNode(true)));
      this.size = `${root.getAttribute("width")} ${root.getAttribute("height")}`;
      return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(root))}`;
    }

    // A script cannot edit the stored PDF, so the browser prints the figure on a sheet of its size.
    async print(event) {
      event.preventDefault();
      const image = Object.assign(new Image(), { className: "sheet", src: this.shown() });
      const paper = Object.assign(document.createElement("style"), { textContent: `@page figure { size: ${this.size}; margin: 0; }` });
      await image.decode();
      document.body.append(paper, image);
      addEventListener("afterprint", () => { paper.remove(); image.remove(); }, { once: true });
      window.print();
    }
  }

  const panels = all(".panel script").map((script) => {
    const data = JSON.parse(script.textContent);
    return new (data.archive ? Cells : Panel)(script.previousElementSibling, data);
  });
  const downloads = all("figure").map((figure) => new Download(figure));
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
