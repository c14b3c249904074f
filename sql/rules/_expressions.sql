-- The measures of a rule, which Python results and the association_rules macro share. Products are doubles,
-- which cannot overflow, and each measure is divided once, so it is the double nearest to its exact value.
-- Input:  the columns count, antecedent_count, consequent_count and basket_count
-- Output: expressions; measures() is a select list

{% macro confidence() -%} count / nullif(antecedent_count, 0) {%- endmacro %}

{% macro lift() -%}
count::DOUBLE * basket_count / nullif(antecedent_count::DOUBLE * consequent_count, 0)
{%- endmacro %}

{# basket_count times the difference between the count and the count expected under independence. #}
{% macro excess() -%}
(count::DOUBLE * basket_count - antecedent_count::DOUBLE * consequent_count)
{%- endmacro %}

{% macro leverage() -%}
{{ excess() }}
           / nullif(basket_count::DOUBLE * basket_count, 0)
{%- endmacro %}

{% macro measures(has_customers=false) %}
       count,{{ ' customer_count,' if has_customers }}
       count / nullif(basket_count, 0) AS support,
       {{ confidence() }} AS confidence,
       {{ lift() }} AS lift,
       antecedent_count / nullif(basket_count, 0) AS antecedent_support,
       consequent_count / nullif(basket_count, 0) AS consequent_support,
       {{ leverage() }} AS leverage,
       CASE WHEN count < antecedent_count
            THEN antecedent_count::DOUBLE * (basket_count - consequent_count)
                 / (basket_count::DOUBLE * (antecedent_count - count))
            WHEN count > 0 THEN 'infinity'::DOUBLE END AS conviction,
       coalesce({{ excess() }} / nullif(greatest(
           count::DOUBLE * (basket_count - antecedent_count),
           antecedent_count::DOUBLE * (consequent_count - count)
       ), 0), 0) AS zhangs_metric,
       coalesce({{ excess() }}
           / nullif(antecedent_count::DOUBLE * (basket_count - consequent_count), 0), 0) AS certainty,
       count / nullif(antecedent_count + consequent_count - count, 0) AS jaccard,
       count * (antecedent_count::DOUBLE + consequent_count)
           / nullif(2 * antecedent_count::DOUBLE * consequent_count, 0) AS kulczynski,
       count / nullif(sqrt(antecedent_count::DOUBLE * consequent_count), 0) AS cosine,
       nullif(
           count::DOUBLE * (basket_count - antecedent_count - consequent_count + count)
           / ((antecedent_count::DOUBLE - count) * (consequent_count - count)), 'NaN'::DOUBLE
       ) AS odds_ratio
{%- endmacro %}
