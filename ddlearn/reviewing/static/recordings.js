import { Player } from "./player.js";
import { call } from "./server.js";

new Player(document.querySelector("video")).open(Object.keys(await call("recordings"))[0]);
