// Runs a WebAssembly program on the files of the current folder:  node wasi.js PROGRAM.wasm ARGUMENTS...
const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");

// Node 20 aborts if it collects garbage during one of its fast calls into WASI.
require("node:v8").setFlagsFromString("--no-turbo-fast-api-calls");

const wasi = new WASI({ version: "preview1", args: process.argv.slice(2), preopens: { ".": "." }, returnOnExit: true });
const program = new WebAssembly.Module(readFileSync(process.argv[2]));
process.exitCode = wasi.start(new WebAssembly.Instance(program, { wasi_snapshot_preview1: wasi.wasiImport }));
