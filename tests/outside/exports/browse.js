// browse.js CHROMIUM PAGE...: uses each page at a phone's width and in print, and tells what went wrong as JSON.
const { existsSync } = require("node:fs");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

// Runs in the page: clicks every link into it and every fold.
async function use() {
  const faults = [];
  const firstProblem = document.querySelector(".finding")?.getBoundingClientRect().top;
  const folds = [...document.querySelectorAll("details")];
  const links = [...document.querySelectorAll("a")];
  for (const link of links.filter((link) => link.hash)) {
    folds.forEach((fold) => (fold.open = false));
    link.click();
    await new Promise((resolve) => setTimeout(resolve));
    if (!document.querySelector(":target")?.checkVisibility()) faults.push(`${link.hash} shows nothing`);
  }
  folds.forEach((fold) => (fold.open = false));
  for (const fold of folds) {
    const [summary, content] = [fold.firstElementChild, fold.lastElementChild];
    const wasShown = content.checkVisibility();
    summary.click();
    if (wasShown || !content.checkVisibility()) faults.push(`${summary.textContent} does not unfold`);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("it is wider than a phone");
  if (document.querySelector("script, img, iframe")) faults.push("text became markup");
  const verdict = document.querySelector(".verdict strong") ?? document.body;
  const [red, green, blue] = getComputedStyle(verdict).color.match(/\d+/g).map(Number);
  return {
    faults,
    firstProblem,
    files: links.filter((link) => !link.hash).map((link) => link.href),
    links: links.length,
    folds: folds.length,
    green: green > red && green > blue,
    text: document.body.innerText,
  };
}

// Runs in the page: with every fold shut, all but the links at the top must still reach the paper.
function unprinted() {
  document.querySelectorAll("details").forEach((fold) => (fold.open = false));
  const texts = [...document.querySelectorAll("main :is(p, pre, td, aside, figcaption, mark)")];
  const lost = texts.filter((text) => text.textContent && !text.checkVisibility({ contentVisibilityAuto: true }));
  return lost.map((text) => `not printed: ${text.textContent.slice(0, 60)}`);
}

async function main([executablePath, ...files]) {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage({ viewport: { width: 360, height: 700 }, offline: true });
  let url;
  const events = [];
  page.on("request", (request) => request.url() === url || events.push(`it requested ${request.url()}`));
  // A load that the page's own policy blocks is reported here.
  page.on("console", (message) => events.push(message.text()));
  const seen = [];
  for (const file of files) {
    url = pathToFileURL(file).href;
    await page.goto(url);
    const result = await page.evaluate(use);
    const broken = result.files.filter((link) => !existsSync(fileURLToPath(link)));
    result.faults.push(...events.splice(0), ...broken.map((link) => `${link} is not there`));
    await page.emulateMedia({ media: "print" });
    result.faults.push(...(await page.evaluate(unprinted)));
    await page.emulateMedia({ media: "screen" });
    seen.push(result);
  }
  await browser.close();
  console.log(JSON.stringify(seen));
}

main(process.argv.slice(2));
