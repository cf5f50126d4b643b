// Bundles the inspector into a table of C++ literals: node build.js OUTPUT
import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, extname } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";

import { buildSync } from "esbuild";

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

const { outputFiles } = buildSync({
  absWorkingDir: fileURLToPath(new URL("src", import.meta.url)),
  entryPoints: ["index.html", "icon.svg", "main.tsx"],
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  outdir: "out",
  write: false,
});

const rows = outputFiles.map(
  ({ path, text }) =>
    `{"/ui/${basename(path)}", "${TYPES[extname(path)]}; charset=utf-8", R"embedded(${text})embedded"},\n`,
);
mkdirSync(dirname(process.argv[2]), { recursive: true });
writeFileSync(process.argv[2], rows.join(""));
