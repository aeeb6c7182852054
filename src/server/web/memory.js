// The picture of the cache's memory, from /metrics.
import { request } from "./client.js";
import { element, formatBytes } from "./elements.js";

const CELLS = 100;

// Only a loaded model has a cache.
export async function showMemory(model, cells, caption) {
  const metrics = model ? await (await request("metrics")).text() : "";
  const label = `{model_name="${model?.id.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"} `;
  const figure = (name) => parseFloat(metrics.split(`weir_${name}${label}`)[1]);
  const [limit, used, snapshots] = ["state_limit_bytes", "state_used_bytes", "snapshot_bytes"].map(figure);
  cells.parentElement.hidden = !limit;
  if (!limit) return;
  const parts = [
    ["snapshots", snapshots, `in ${figure("snapshots")} snapshots`],
    ["running", used - snapshots, "in running replies"],
    ["free", limit - used, "free"],
  ];
  const kinds = parts.flatMap(([kind, bytes]) => Array(bytes > 0 ? Math.ceil((CELLS * bytes) / limit) : 0).fill(kind));
  cells.replaceChildren(...kinds.slice(0, CELLS).map((className) => element("i", { className })));
  caption.replaceChildren(
    "Cache memory",
    ...parts.map(([className, bytes, use]) => element("span", { className }, `${formatBytes(bytes)} ${use}`)),
  );
}
