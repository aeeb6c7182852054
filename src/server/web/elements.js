// The pieces that the page is made of.

// Strings among the children stay text.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function formatBytes(bytes) {
  if (bytes > 0 && bytes < 1024) return `${bytes} B`;
  const power = bytes < 2 ** 20 ? 1 : bytes < 2 ** 30 ? 2 : 3;
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["KiB", "MiB", "GiB"][power - 1]}`;
}

export function quietButton(label, onclick, className = "") {
  return element("button", { type: "button", className: `quiet ${className}`, onclick }, label);
}

// Browsers offer the clipboard only on loopback and over HTTPS.
export function copyButton(getText) {
  const button = quietButton("Copy", () => navigator.clipboard.writeText(getText()));
  return Object.assign(button, { hidden: !navigator.clipboard });
}

// Moves between the versions of a message. Its show() says which there are, and which of them is shown.
export function versionSwitch(choose) {
  const [previous, next] = ["‹", "›"].map((arrow) => quietButton(arrow, null));
  const place = element("span", {});
  const made = element("span", { className: "versions", hidden: true }, previous, place, next);
  made.show = (versions, shown, isBusy) => {
    const index = versions.findIndex(({ id }) => id === shown?.id);
    made.hidden = index < 0 || versions.length < 2;
    place.textContent = `${index + 1} / ${versions.length}`;
    for (const [button, ariaLabel, version] of [
      [previous, "Previous version", versions[index - 1]],
      [next, "Next version", versions[index + 1]],
    ])
      Object.assign(button, { ariaLabel, disabled: isBusy || !version, onclick: () => choose(version) });
  };
  return made;
}

// Unlike replaceChildren(), it leaves the children that stay in place, with their focus and selection.
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let place = parent.firstChild;
  for (const child of children) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
}
