"""Why a run was slow or costly, what to change, and whether the change worked."""
