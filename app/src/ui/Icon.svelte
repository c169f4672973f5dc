<script lang="ts" module>
  const PATHS = {
    add: "M8 3v10M3 8h10",
    close: "M4 4l8 8M12 4l-8 8",
    check: "M3 8.5l3.5 3.5L13 4.5",
    open: "M6 4l4 4-4 4",
    send: "M8 13V3M4 7l4-4 4 4",
    stop: "M4.5 4.5h7v7h-7z",
    folder: "M2 4h4l1.5 1.5H14V13H2z",
    fork: "M4 2.5v11M12 2.5V5c0 3-8 2-8 6",
    edit: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
    delete: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.6 9h5.8l.6-9",
    execute: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
    read: "M4 2h5l3 3v9H4zM6.5 8h3M6.5 11h3",
    search: "M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9zM10.5 10.5l3 3",
    other: "M8 2.5l5 2.75v5.5l-5 2.75-5-2.75v-5.5z",
    settings: "M2.5 5h11M2.5 11h11M6 3v4M10 9v4",
    theme: "M8 13.5a5.5 5.5 0 1 0 0-11 5.5 5.5 0 0 0 0 11zM8 2.5v11M8 6l4-1.5M8 9l5-2M8 12l5-2",
    busy: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  };
  type IconName = keyof typeof PATHS;

  export function iconOf(kind: string): IconName {
    return Object.hasOwn(PATHS, kind) ? (kind as IconName) : "other";
  }
</script>

<script lang="ts">
  let { name }: { name: IconName } = $props();
</script>

<svg viewBox="0 0 16 16" class={{ spins: name === "busy" }} aria-hidden="true">
  <path d={PATHS[name]} />
</svg>

<style>
  svg {
    flex: none;
    width: 16px;
    height: 16px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.4;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .spins {
    animation: spin 1s linear infinite;
  }
  @keyframes spin {
    to {
      rotate: 1turn;
    }
  }
</style>
