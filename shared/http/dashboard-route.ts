import { createHash } from "node:crypto";
import { packageFile } from "../basics/package-file.js";
import { route } from "./route.js";

/** Without one, a browser asks the host for `/favicon.ico`. */
const ICON = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M1 3h5v5h4v5h5" fill="none" stroke="#1d66b5" stroke-width="2.5"/></svg>',
)}`;

const bundled = (name: string) => packageFile(`dist/shared/dashboard/${name}`);
const hashOf = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

function assemble() {
  const [script, style] = [bundled("main.js"), bundled("main.css")];
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With no policy allowed, the browser refuses every way of turning text into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  const html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Spillway</title>
<link rel="icon" href="${ICON}">
<style>${style}</style>
</head>
<body>
<noscript>The dashboard needs JavaScript.</noscript>
<script type="module">${script}</script>
</body>
</html>
`;
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": policy.join("; "),
    "referrer-policy": "no-referrer",
  };
  return { html, headers };
}

/** Built at the first request, so that start-up and the other functions never pay for it. */
let page: ReturnType<typeof assemble> | undefined;

export const dashboardRoute = route({
  name: "dashboard",
  method: "GET",
  path: "dashboard",
  summary: "The dashboard. The page holds no data, and asks for the key",
  anonymous: true,
  success: { status: 200, contentType: "text/html" },
  async handle() {
    page ??= assemble();
    return new Response(page.html, { headers: page.headers });
  },
});
