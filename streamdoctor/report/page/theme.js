// Light or dark: as the system is, until the reader chooses.

const THEME_KEY = "streamdoctor-theme";

// A browser may deny a page its storage. The choice then lasts until the page is closed.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function restoreTheme() {
  const chosen = withStorage((storage) => storage.getItem(THEME_KEY));
  if (chosen) document.documentElement.dataset.theme = chosen;
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? usual) === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}
