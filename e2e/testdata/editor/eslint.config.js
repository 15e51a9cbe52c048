import js from "@eslint/js";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  // tsc knows the browser's names, and checks them.
  { files: ["web/**"], rules: { "no-undef": "off" } },
];
