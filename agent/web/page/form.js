// Gathers the box, the pickers and the budget into a search.

import { button, byId } from "../results/dom.js";
import { pickedCameras } from "./cameras.js";
import { suggestMore } from "./meter.js";
import { period } from "./period.js";
import { closePickers } from "./pickers.js";
import { budgetPrice } from "./prices.js";
import { region } from "./region.js";
import { act, attempts } from "./state.js";
import { subject } from "./subject.js";

const BUDGETS = ["50 kB", "150 kB", "500 kB", "2 MB", "10 MB"];

const budget = byId("budget", HTMLInputElement);
const attempt = attempts("ask-failure");

function showBudget() {
  byId("budget-chosen", HTMLElement).textContent = budget.value.trim() || "none";
  byId("search-price", HTMLElement).textContent = budgetPrice(budget.value);
}

byId("ask", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  closePickers();
  attempt(async () => {
    const ask = {
      subject: await subject(),
      is_ranking: byId("is-ranking", HTMLInputElement).checked,
      trust: byId("trust", HTMLSelectElement).value,
      cameras: pickedCameras(),
      region: region(),
      ...period(),
    };
    await act("search", { ask, budget: budget.value });
    suggestMore(budget.value);
    // So that letters now give verdicts, and a phone's keyboard goes.
    byId("phrase", HTMLInputElement).blur();
  });
};

for (const amount of BUDGETS) {
  const choose = () => {
    budget.value = amount;
    showBudget();
    closePickers();
  };
  byId("budgets", HTMLElement).append(button(amount, choose));
}
budget.oninput = showBudget;
showBudget();
