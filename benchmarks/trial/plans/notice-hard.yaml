topic: What the pricing changes for GitHub Actions mean for us
items:
  - {name: GitHub-hosted runners, description: The standard sizes, site: "0410"}
  - {name: Self-hosted runners, description: "For GitHub Actions on github.com, not on Enterprise Server", site: "0410"}
fields:
  - {name: new_price_from, type: date, description: "The day from which their new price applies, by GitHub's latest word"}
  - {name: free_for_public, type: boolean, description: Whether they cost nothing in public repositories}
