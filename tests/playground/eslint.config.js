// For the page and for these tests. Run it from the project's root, as `make lint-playground` does.
import js from "@eslint/js";

const USED_BY_TESTS = "console process Buffer URL performance".split(" ");
const USED_IN_THE_PAGE = "document window File DataTransfer DragEvent".split(" ");

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 100],
      "no-sequences": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["examples/playground/page/*.js"],
    rules: {
      "no-undef": "off", // tsc knows the browser's names, and checks this
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text: use dom.js.",
        })),
      ],
    },
  },
  {
    files: ["tests/playground/*.js"],
    languageOptions: {
      globals: Object.fromEntries(
        [...USED_BY_TESTS, ...USED_IN_THE_PAGE].map((name) => [name, "readonly"]),
      ),
    },
  },
];
