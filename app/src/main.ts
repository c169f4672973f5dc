import { mount } from "svelte";

import App from "./App.svelte";
import { app } from "./state/app.svelte";
import "./theme.css";

void app.start();
mount(App, { target: document.body });
