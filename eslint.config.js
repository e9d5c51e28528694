import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      // A report's text must never be parsed as markup.
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
        { object: "document", property: "write" },
      ],
      // The page joins the modules into one script by dropping `import` and `export`.
      "no-restricted-syntax": [
        "error",
        "ExportDefaultDeclaration",
        "ExportNamedDeclaration[declaration=null]",
        "ImportNamespaceSpecifier",
      ],
    },
  },
];
