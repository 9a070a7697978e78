// Returns each text whose contrast is under 4.5:1, as WCAG 2 defines it. Patterns are not counted: they only lighten
// what is behind dark text.
(() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  // paint lays colours over each other, which also reads every way to write one.
  const paint = (colours) => {
    for (const colour of ["white", ...colours]) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    return [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
  };
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = ([red, green, blue]) => 0.2126 * linear(red / 255) + 0.7152 * linear(green / 255) + 0.0722 * linear(blue / 255);

  const faults = new Set();
  const check = (element, colour, text) => {
    const backgrounds = [];
    let opacity = 1;
    for (let layer = element; layer; layer = layer.parentElement) {
      backgrounds.unshift(getComputedStyle(layer).backgroundColor);
      opacity *= getComputedStyle(layer).opacity;
    }
    const [back, front] = [paint(backgrounds), paint([...backgrounds, colour])].map(luminance);
    const ratio = (Math.max(back, front) + 0.05) / (Math.min(back, front) + 0.05);
    const name = `${element.localName}.${element.className} "${text.slice(0, 30)}"`;
    if (opacity < 1) faults.add(`${name} is translucent; dim it with a colour`);
    else if (ratio < 4.5) faults.add(`${name} has ${ratio.toFixed(1)}:1`);
  };
  for (const element of document.querySelectorAll("header *, main *")) {
    if (!element.checkVisibility()) continue;
    const text = [...element.childNodes].find((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (text) check(element, getComputedStyle(element).color, text.data);
    if (element.placeholder) check(element, getComputedStyle(element, "::placeholder").color, element.placeholder);
  }
  return [...faults].slice(0, 10);
})()
