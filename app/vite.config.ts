import { svelte } from "@sveltejs/vite-plugin-svelte";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [svelte({ configFile: false })],
  // The daemon serves one flat folder. Older targets would turn `light-dark()` into a media query.
  build: { assetsDir: "", cssTarget: ["chrome123", "safari17.5", "firefox120"] },
});
