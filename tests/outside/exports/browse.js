// browse.js CHROMIUM PAGE...: uses each page at a phone's width, and prints what went wrong as JSON.
const { existsSync } = require("node:fs");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

// Runs in the page: clicks every link into it and every fold.
async function use() {
  const faults = [];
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
  const [red, green, blue] = getComputedStyle(document.querySelector(".verdict strong")).color.match(/\d+/g).map(Number);
  return {
    faults,
    files: links.filter((link) => !link.hash).map((link) => link.href),
    links: links.length,
    folds: folds.length,
    green: green > red && green > blue,
    text: document.body.innerText,
  };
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
    seen.push(result);
  }
  await browser.close();
  console.log(JSON.stringify(seen));
}

main(process.argv.slice(2));
