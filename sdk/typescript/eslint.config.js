import js from "@eslint/js";
import ts from "typescript-eslint";

export default [
  { ignores: ["dist", "src/generated", "eslint.config.js"] },
  js.configs.recommended,
  ...ts.configs.recommendedTypeChecked,
  { languageOptions: { parserOptions: { projectService: true } }, rules: { eqeqeq: "error" } },
];
