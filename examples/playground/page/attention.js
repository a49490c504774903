// Maps of attention: a small one for each head of each layer, and the chosen one in large.
import { button, byId, html, setText, svg } from "./dom.js";
import { visible } from "./words.js";

const CELL = 14; // the side of one weight in the large map
const GUTTER = 36; // for the characters and the axes' names

/**
 * A pixel for each weight, in the colour of the canvas's text. Its opacity is the weight's root,
 * so that small weights show.
 * @param {HTMLCanvasElement} canvas
 * @param {number[]} weights
 * @param {number} count
 * @param {string} colour
 */
function paintWeights(canvas, weights, count, colour) {
  canvas.width = canvas.height = count;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const image = context.createImageData(count, count);
  const [red, green, blue] = (colour.match(/\d+/g) ?? []).map(Number);
  for (let i = 0; i < weights.length; i++) {
    image.data[4 * i] = red;
    image.data[4 * i + 1] = green;
    image.data[4 * i + 2] = blue;
    image.data[4 * i + 3] = 255 * Math.sqrt(weights[i] / 1000);
  }
  context.putImageData(image, 0, 0);
}

/**
 * @param {string[]} characters
 * @param {number[]} weights
 * @returns {SVGElement}
 */
function largeMap(characters, weights) {
  const count = characters.length;
  const side = CELL * Math.max(count, 20);
  const cell = side / count;
  const cells = weights.flatMap((weight, index) => {
    const [query, key] = [Math.floor(index / count), index % count];
    if (key > query && !weight) return [];
    const pair = `“${visible(characters[query])}” looks at “${visible(characters[key])}”`;
    const opacity = Math.max(0.04, Math.sqrt(weight / 1000));
    const place = { x: GUTTER + key * cell, y: query * cell, width: cell - 1, height: cell - 1 };
    return [svg("rect", { ...place, opacity }, svg("title", {}, `${pair}: ${weight / 10}%`))];
  });
  const letters = characters.flatMap((character, index) => {
    const middle = (index + 0.5) * cell;
    return [
      svg("text", { x: GUTTER - 9, y: middle + 3, class: "letter" }, visible(character)),
      svg("text", { x: GUTTER + middle, y: side + 13, class: "letter" }, visible(character)),
    ];
  });
  const whole = GUTTER + side;
  const turned = `translate(11 ${side / 2}) rotate(-90)`;
  return svg(
    "svg",
    { viewBox: `0 0 ${whole} ${whole}`, role: "img", "aria-label": "The chosen head's attention" },
    ...cells,
    ...letters,
    svg("text", { transform: turned, class: "label" }, "The character that looks"),
    svg("text", { x: GUTTER + side / 2, y: whole - 4, class: "label" }, "The one that it looks at"),
  );
}

/** @returns {(look: Look) => void} draws them */
export function attentionMaps() {
  const chosen = { layer: 0, head: 0 };

  /** @param {Look} look */
  const drawChosen = ({ attention, characters }) => {
    if (!attention[chosen.layer]?.[chosen.head]) Object.assign(chosen, { layer: 0, head: 0 });
    const weights = attention[chosen.layer]?.[chosen.head];
    const name = `Layer ${chosen.layer + 1}, head ${chosen.head + 1}`;
    setText(byId("head-name"), weights ? name : "This model has no such maps");
    byId("large-map").replaceChildren(...(weights ? [largeMap(characters, weights)] : []));
    for (const element of byId("heads").querySelectorAll("button")) {
      element.setAttribute("aria-pressed", String(element.title === name));
    }
  };

  return (look) => {
    const colour = getComputedStyle(byId("large-map")).color;
    const rows = look.attention.map((heads, layer) => {
      const buttons = heads.map((weights, head) => {
        const title = `Layer ${layer + 1}, head ${head + 1}`;
        const choose = () => {
          Object.assign(chosen, { layer, head });
          drawChosen(look);
        };
        const element = button("", choose, { title, "aria-label": title });
        paintWeights(element.appendChild(html("canvas")), weights, look.characters.length, colour);
        return element;
      });
      return html("div", {}, html("span", {}, String(layer + 1)), ...buttons);
    });
    byId("heads").replaceChildren(...rows);
    drawChosen(look);
  };
}
