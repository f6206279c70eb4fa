// The Python in the page, away from the page's own thread. python.js is its only caller.
let respond;

async function download({ url }, count) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${new URL(url).pathname}: ${response.status}`);
  const counter = new TransformStream({
    transform(chunk, stream) {
      count(chunk.length);
      stream.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter)).blob();
}

async function start(files) {
  const total = Object.values(files).reduce((sum, file) => sum + file.bytes, 0);
  let loaded = 0;
  const count = (bytes) => postMessage({ loaded: (loaded += bytes), total });
  const fetched = Object.fromEntries(Object.entries(files).map(([name, file]) => [name, download(file, count)]));
  await Promise.all(Object.values(fetched));
  // Pyodide would download its own files a second time, and hang if one failed.
  self.fetch = async (url) => {
    const name = Object.keys(files).find((name) => files[name].url === String(url));
    if (!name) throw new TypeError("The Python in the page makes no requests.");
    return new Response(await fetched[name], { headers: name === "interpreter" ? { "Content-Type": "application/wasm" } : {} });
  };
  const { loadPyodide } = await import(files.loader.url);
  const pyodide = await loadPyodide({ stdLibURL: files.stdlib.url });
  const extractDir = pyodide.pyimport("site").getsitepackages().get(0);
  for (const name of ["packages", "library"]) {
    pyodide.unpackArchive(await (await fetched[name]).arrayBuffer(), "zip", { extractDir });
  }
  // Python looks here for a signal every few steps. A beat of them lets checker/deadline.py watch the clock.
  const SIGALRM = 14;
  let looks = 0;
  pyodide.setInterruptBuffer({ get 0() { return ++looks % 1000 ? 0 : SIGALRM; }, set 0(_) {} });
  respond = pyodide.pyimport("klic_lab.page.calls").respond;
}

// A failure here is Python's own end, as when it runs out of memory, so the page starts another.
onmessage = async ({ data }) => {
  try {
    if (data.files) await start(data.files);
    postMessage(data.files ? {} : JSON.parse(respond(data.name, data.json)));
  } catch (error) {
    postMessage({ fatal: String(error.message).slice(0, 200) });
  }
};
