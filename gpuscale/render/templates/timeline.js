// Adds tasks, hover and zoom to each timeline. Times are microseconds.
"use strict";

function made(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function timeText(microseconds) {
  const [unit, size] = microseconds >= 1e6 ? ["s", 1e6] : microseconds >= 1e3 ? ["ms", 1e3] : ["µs", 1];
  return `${Number((microseconds / size).toPrecision(3))} ${unit}`;
}

class Timeline {
  static NARROWEST = 100;
  static REACH = 4; // Pixels from which the pointer still finds a short task.
  static LANES = { all: 320, least: 8, most: 13 }; // Pixels of height: for all threads, and for one.

  constructor(root) {
    this.data = JSON.parse(root.querySelector("script").textContent);
    this.total = this.data.seconds * 1e6;
    this.area = root.querySelector(".rows");
    this.rows = [...root.querySelectorAll(".worker, .gpu")].map((element) => ({
      band: element.querySelector("svg"),
      canvas: made(element, "canvas"),
      threads: [],
    }));
    this.bins = this.rows[0].band.viewBox.baseVal.width;
    // The tasks come in order of start, so each thread's are in order too.
    this.data.worker.forEach((worker, task) => {
      (this.rows[worker].threads[this.data.thread[task]] ??= []).push(task);
    });
    const lanes = this.rows.reduce((sum, row) => sum + row.threads.length, 0);
    const { all, least, most } = Timeline.LANES;
    this.laneHeight = Math.min(Math.max(Math.round(all / lanes), least), most);
    this.slow = new Set(this.data.slow);
    this.tooltip = made(this.area, "div", { className: "tooltip", role: "tooltip", hidden: true });
    this.selection = made(this.area, "div", { className: "selection", hidden: true });
    this.addControls(root);
    this.followPointer();
    this.show(0, this.total);
    new ResizeObserver(() => this.draw()).observe(this.area);
  }

  addControls(root) {
    const bar = made(root, "div", { className: "controls" });
    root.prepend(bar);
    const actions = {
      "Zoom in": () => this.zoom(0.5, 0.5),
      "Zoom out": () => this.zoom(2, 0.5),
      Earlier: () => this.show(this.from - this.span / 2, this.span),
      Later: () => this.show(this.from + this.span / 2, this.span),
      Reset: () => this.show(0, this.total),
    };
    for (const [textContent, onclick] of Object.entries(actions)) made(bar, "button", { textContent, onclick });
    this.addSlowTasks(bar);
    this.status = made(bar, "span", { className: "caption", role: "status" });
  }

  // A button that goes to each slow task in turn, longest first; or, if none is slow, to the longest.
  addSlowTasks(bar) {
    const { length, worker, workers } = this.data;
    if (!(worker[0] < workers)) return; // There are only the GPUs' records.
    const longest = length.reduce((best, each, task) => (worker[task] < workers && each > length[best] ? task : best), 0);
    const tasks = this.slow.size ? [...this.slow].sort((one, other) => length[other] - length[one]) : [longest];
    const textContent = ["Longest task", "Slow task"][this.slow.size] ?? "Next slow task";
    let clicks = 0;
    made(bar, "button", { textContent, onclick: () => this.goTo(tasks[clicks++ % tasks.length]) });
  }

  goTo(task) {
    const { start, length, worker, thread } = this.data;
    this.show(start[task] - length[task] / 10, length[task] * 1.2);
    const top = this.rows[worker[task]].canvas.getBoundingClientRect().top + (thread[task] + 0.5) * this.laneHeight;
    this.describe(task, (start[task] - this.from) / this.span, top);
    this.tooltip.scrollIntoView({ block: "nearest" });
  }

  followPointer() {
    const area = this.area;
    const share = (event) => {
      const box = area.getBoundingClientRect();
      return Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    };
    let anchor = null;
    const dragged = (event) => anchor !== null && Math.abs(share(event) - anchor) * area.clientWidth > 5;
    const release = () => { anchor = null; this.selection.hidden = true; };
    area.onpointerdown = (event) => {
      if (event.button) return;
      anchor = share(event);
      area.setPointerCapture(event.pointerId);
      this.point(event, anchor);
    };
    area.onpointermove = (event) => {
      if (!dragged(event)) return this.point(event, share(event));
      [this.tooltip.hidden, this.selection.hidden] = [true, false];
      this.selection.style.left = `${100 * Math.min(anchor, share(event))}%`;
      this.selection.style.width = `${100 * Math.abs(share(event) - anchor)}%`;
    };
    area.onpointerup = (event) => {
      if (dragged(event)) {
        const left = Math.min(anchor, share(event));
        this.show(this.from + left * this.span, Math.abs(share(event) - anchor) * this.span);
      }
      release();
    };
    area.onpointercancel = release;
    area.onpointerleave = (event) => { this.tooltip.hidden ||= event.pointerType === "mouse"; };
    area.ondblclick = () => this.show(0, this.total);
    area.addEventListener("wheel", (event) => {
      if (!(event.ctrlKey || event.metaKey)) return; // The wheel alone scrolls the page.
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 200), share(event));
    }, { passive: false });
  }

  zoom(factor, around) {
    const span = Math.max(this.span * factor, Timeline.NARROWEST);
    this.show(this.from + around * (this.span - span), span);
  }

  show(from, span) {
    this.span = Math.min(Math.max(span, Timeline.NARROWEST), this.total);
    this.from = Math.min(Math.max(from, 0), this.total - this.span);
    this.tooltip.hidden = true;
    this.draw();
  }

  end(task) {
    return this.data.start[task] + this.data.length[task];
  }

  // The place in a thread of its first task that ends at or after a time.
  firstAfter(tasks, time) {
    let [low, high] = [0, tasks.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.end(tasks[middle]) < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  // Returns how many tasks are in view. A pixel is painted once, however many tasks share it.
  drawThread(context, tasks, top, height) {
    const { start, kind, colors } = this.data;
    const width = context.canvas.width;
    const first = this.firstAfter(tasks, this.from);
    let [at, painted] = [first, 0];
    for (; at < tasks.length && start[tasks[at]] <= this.from + this.span; at++) {
      const left = Math.max(Math.floor(((start[tasks[at]] - this.from) / this.span) * width), painted);
      const right = Math.min(Math.ceil(((this.end(tasks[at]) - this.from) / this.span) * width), width);
      if (right <= left) continue;
      context.fillStyle = colors[kind[tasks[at]]];
      context.fillRect(left, top, right - left - (right - left > 4), height);
      painted = right;
      if (!this.slow.has(tasks[at])) continue;
      const line = 2 * devicePixelRatio;
      Object.assign(context, { strokeStyle: this.data.outline, lineWidth: line });
      context.strokeRect(left + line / 2, top + line / 2, right - left - line, height - line);
    }
    return at - first;
  }

  draw() {
    const [scale, ratio] = [this.bins / this.total, devicePixelRatio];
    let visible = 0;
    for (const [row, { band, canvas, threads }] of this.rows.entries()) {
      Object.assign(band.viewBox.baseVal, { x: this.from * scale, width: this.span * scale });
      const height = this.laneHeight;
      canvas.style.height = `${height * Math.max(threads.length, 1)}px`;
      canvas.width = this.area.clientWidth * ratio;
      canvas.height = parseInt(canvas.style.height) * ratio;
      threads.forEach((tasks, thread) => {
        const drawn = this.drawThread(canvas.getContext("2d"), tasks, (thread * height + 1) * ratio, (height - 1) * ratio);
        if (row < this.data.workers || !this.data.workers) visible += drawn; // The other rows are GPUs.
      });
    }
    this.drawTicks();
    const noun = this.data.workers ? "task" : "record";
    this.status.textContent = `${visible.toLocaleString("en")} ${noun}${visible === 1 ? "" : "s"} in `
      + `${timeText(this.span)}. Point at one, or drag to zoom.`;
  }

  drawTicks() {
    const ticks = this.area.querySelector(".ticks");
    const least = (this.span * 80) / Math.max(this.area.clientWidth, 160);
    const unit = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((n) => n * unit).find((each) => each >= least);
    ticks.replaceChildren();
    for (let n = Math.ceil(this.from / step); n * step < this.from + this.span - least / 2; n++) {
      const tick = made(ticks, "span", { textContent: `${Number(((n * step) / 1e6).toFixed(6))} s` });
      tick.style.left = `${(100 * (n * step - this.from)) / this.span}%`;
    }
  }

  taskAt(event, share) {
    const row = this.rows.find((each) => event.clientY <= each.canvas.getBoundingClientRect().bottom);
    if (!row?.threads.length) return undefined;
    const box = row.canvas.getBoundingClientRect();
    const thread = Math.floor((Math.max(event.clientY - box.top, 0) / box.height) * row.threads.length);
    const tasks = row.threads[thread] ?? [];
    const time = this.from + share * this.span;
    const distance = (task) => Math.max(this.data.start[task] - time, time - this.end(task), 0);
    const next = this.firstAfter(tasks, time);
    return tasks.slice(Math.max(next - 1, 0), next + 1)
      .filter((task) => distance(task) <= (Timeline.REACH * this.span) / box.width)
      .sort((one, other) => distance(one) - distance(other))[0];
  }

  point(event, share) {
    const task = this.taskAt(event, share);
    if (task === undefined) this.tooltip.hidden = true;
    else this.describe(task, share, event.clientY);
  }

  describe(task, share, clientY) {
    const data = this.data;
    this.tooltip.hidden = false;
    this.tooltip.replaceChildren();
    made(this.tooltip, "strong", { textContent: data.keys[task] || data.groups[data.group[task]] });
    if (data.line[task] >= 0) made(this.tooltip, "code", { textContent: data.lines[data.line[task]] });
    made(this.tooltip, "span", {
      textContent: `${timeText(data.length[task])} on ${data.rows[data.worker[task]]}, ${data.kinds[data.kind[task]]}`,
    });
    if (this.slow.has(task)) made(this.tooltip, "span", { textContent: "It ran far longer than the others." });
    const box = this.area.getBoundingClientRect();
    const room = box.width - this.tooltip.offsetWidth;
    this.tooltip.style.left = `${Math.max(Math.min(share * box.width + 10, room), 0)}px`;
    this.tooltip.style.top = `${clientY - box.top + 16}px`;
  }
}

document.querySelectorAll(".timeline:has(script)").forEach((root) => new Timeline(root));
