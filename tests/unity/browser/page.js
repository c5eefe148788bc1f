// Runs Sideline.jslib on node's WebSocket, with as much of Emscripten as it uses. Browser.cs sends the calls.
const HEAPU8 = new Uint8Array(1 << 22);
const library = {};
const page = {
  HEAPU8,
  WebSocket,
  console,
  LibraryManager: { library },
  UTF8ToString: (start) => Buffer.from(HEAPU8.subarray(start, HEAPU8.indexOf(0, start))).toString(),
  autoAddDeps: (functions, name) => (page[name.slice(1)] = functions[name]),
  mergeInto: Object.assign,
};
require("vm").runInNewContext(require("fs").readFileSync("Sideline.jslib", "utf8"), page);

const calls = require("readline").createInterface({ input: process.stdin });
calls.on("close", () => process.exit());
calls.on("line", (line) => {
  const [name, ...words] = line.split(" ");
  let free = 8;
  const given = words.map((word) => {
    if (!word.startsWith("*")) return { value: Number(word), length: 0 };
    const bytes = Buffer.from(word.slice(1), "base64");
    HEAPU8.set(bytes, free);
    free += bytes.length;
    return { value: free - bytes.length, length: bytes.length };
  });
  if (library[name].length !== given.length) throw new Error(`${name} takes other arguments.`);
  const result = library[name](...given.map(({ value }) => value)) || 0;
  const left = given.map(({ value, length }) => Buffer.from(HEAPU8.subarray(value, value + length)).toString("base64"));
  HEAPU8.fill(255, 0, free); // the game is free to use that memory again
  console.log([result, ...left].join(" "));
});
