// Pack wheels for the Python in the page: node tools/packages.mjs WHEELS TARGET
// Bytecode is particular to a version of Python, so Pyodide itself runs packages.py.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { loadPyodide } from "pyodide";

const [wheels, target] = process.argv.slice(2);
const pyodide = await loadPyodide();
pyodide.mountNodeFS("/wheels", resolve(wheels));
pyodide.mountNodeFS("/target", resolve(target));
pyodide.runPython(readFileSync(new URL("packages.py", import.meta.url), "utf8"));
